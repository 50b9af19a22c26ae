#include "kernel/lower/algebra/matrix.h"

#include <utility>

namespace rabbet::kernel::algebra {

Matrix Matrix::from(Int i, Int j) const {
  Matrix view = *this;
  view.shift = emitter->index(i) * down + emitter->index(j) * (panel_columns > 0 ? panel_step / panel_columns : across);
  if (shift) view.shift = shift + view.shift;
  return view;
}

Matrix Matrix::panel_at(Int i, Int j) const {
  if (panel_columns == 0) return from(i, j);
  const Val column = emitter->index(j), within = apply(Opcode::URem, column, panel_columns);
  Matrix view = from(0, column - within);
  view.panel_columns = view.panel_step = 0;
  return view.from(i, within);
}

Matrix Matrix::transposed(bool condition) const {
  Matrix view = *this;
  if (condition) {
    std::swap(view.rows, view.columns);
    std::swap(view.down, view.across);
  }
  return view;
}

Val Matrix::address(Int i, Int j) const {
  Builder& builder = emitter->builder();
  const Globals& globals = emitter->globals();
  const Val base = is_operand() ? builder.offset(globals.buffer(buffer), globals.first * next) : globals.scratch;
  return builder.offset(base, panel_at(i, j).shift + start);
}

Number Matrix::entry(Int i, Int j) const {
  const Val real = address(i, j);
  const Val re = emitter->load(format.real_kind(), real);
  if (format.parts == 1) return re;
  return {re, emitter->load(format.real_kind(), real.builder().offset(real, emitter->index(entry_bytes() / 2)))};
}

Number Matrix::chunk(Int i, Int j, int64_t count) const {
  if (format.has_lanes()) return entry(i, j);
  const Kind kind = {format.scalar, static_cast<int>(count) * format.parts};
  return {emitter->load(kind, address(i, j)), {}, format.parts == 2};
}

void Matrix::set(Int i, Int j, Number x) const {
  Builder& builder = emitter->builder();
  const auto store = [&](Val part, Val place) {
    emitter->store(format.has_lanes() ? builder.splat(part, format.matrices) : part, place);
  };
  const Val real = address(i, j);
  store(x.re, real);
  if (x.im) store(x.im, builder.offset(real, builder.index(entry_bytes() / 2)));
}

void Matrix::change_chunks(Range of_rows, Range of_columns, FunctionRef<Number(Number)> change) const {
  emitter->loop(of_rows.begin, of_rows.end, [&](Val i) {
    emitter->loop(of_columns.begin, of_columns.end, format.width, {}, [&](Val j) { set(i, j, change(chunk(i, j))); });
  });
}

Val Array::address(Int i) const {
  return emitter->builder().offset(emitter->globals().scratch,
                                   emitter->index(i) * (kind.lanes * bit_width(kind.scalar) / 8) + start);
}

}  // namespace rabbet::kernel::algebra
