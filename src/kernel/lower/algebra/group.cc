#include "kernel/lower/algebra/group.h"

#include <cmath>
#include <cstddef>
#include <utility>

#include "base/arithmetic.h"
#include "support/context.h"

namespace rabbet::kernel::algebra {

Group::Group(const Parameters& parameters, const plan::Target& target)
    : parameters(parameters),
      target(target),
      format(static_cast<ElementType>(parameters.element), parameters.has_lanes != 0, target) {}

Spending Group::emit_for_each(Program& program, Body work) {
  const Parameters& p = parameters;
  const std::string name = text("{}", static_cast<Op>(p.op));
  const int64_t groups = ceil_divide(p.batch, format.matrices);
  const auto run_group = [&](Val member, Val job) {
    Globals own = globals();
    const Val scratch = own.buffer(p.scratch_buffer);
    const Val padding = -bitcast(scratch, Scalar::I64) & (support::kScratchAlignment - 1);
    own.scratch = builder().offset(scratch, builder().opaque(padding + member * scratch_bytes_));
    own.first = job * format.matrices;
    own.count = p.batch % format.matrices == 0 ? index(format.matrices) : min(p.batch - own.first, format.matrices);
    // A matrix gets helpers only if the batch would leave some threads idle.
    const Val threads = builder().load({Scalar::I64}, own.context, offsetof(support::Context, threads), {});
    const Val has_idle_threads = (groups < threads * 2) | (p.batch_workers < threads);
    own.team = select(has_idle_threads, min(threads, p.matrix_workers), 1);
    set_globals(own);
    work();
  };
  const auto run_all = [&] {
    parallel_for(name + "_groups", groups, p.batch_workers > 1 ? index(p.batch_workers) : Val(), {}, run_group);
  };
  return emit(program, name, [&] {
    if (!target.has_slow_subnormals) return run_all();
    // The work is a function of its own, as a return from within the region would not restore the mode.
    builder().flushed([&] {
      outline(name + "_flushed", {}, run_all);
      return Vals();
    });
  });
}

Matrix Group::operand(int64_t buffer, int64_t rows, int64_t columns, bool transposes) {
  return transposes ? operand(format, buffer, columns, rows).transposed() : operand(format, buffer, rows, columns);
}

Matrix Group::operand(const Format& of, int64_t buffer, int64_t rows, int64_t columns) {
  Matrix matrix = {.emitter = this, .format = of, .rows = rows, .columns = columns, .buffer = buffer};
  matrix.across = matrix.entry_bytes();
  matrix.down = columns * matrix.across;
  matrix.next = rows * matrix.down;
  return matrix;
}

Val Group::integer_result(int64_t buffer, int64_t size, Val lane, Int i) {
  return builder().offset(globals().buffer(buffer), ((globals().first + lane) * size + index(i)) * 4);
}

// Lanes without a matrix of their own repeat the last.
void Group::write_info(int64_t buffer, Val info) {
  const Val narrow = builder().resize(info, Scalar::I32, true);
  for (int lane = 0; lane < format.matrices; ++lane)
    store(builder().extract(narrow, lane), integer_result(buffer, 1, min(globals().count - 1, lane), 0));
}

int64_t Group::take(int64_t bytes) {
  return std::exchange(scratch_bytes_, scratch_bytes_ + round_up(bytes, plan::kCacheLine));
}

Matrix Group::take_rows(const Format& of, int64_t rows, int64_t columns) {
  Matrix matrix = {.emitter = this, .format = of, .rows = rows, .columns = columns};
  matrix.across = matrix.entry_bytes();
  // With an odd number of cache lines to a row, a column spreads over all the cache's sets.
  matrix.down = of.has_lanes()
                    ? columns * matrix.across
                    : (ceil_divide(round_up(columns, of.tile_columns()) * matrix.across, plan::kCacheLine) | 1) *
                          plan::kCacheLine;
  matrix.start = take(rows * matrix.down);
  return matrix;
}

Matrix Group::take_panels(int64_t rows, int64_t columns, int64_t panel_columns) {
  Matrix matrix = {.emitter = this, .format = format, .rows = rows, .columns = columns, .panel_columns = panel_columns};
  matrix.across = matrix.entry_bytes();
  matrix.down = panel_columns * matrix.across;
  // An odd number of rows keeps the panels from mapping to the same cache sets.
  matrix.panel_step = (rows | 1) * matrix.down;
  matrix.start = take(ceil_divide(columns, panel_columns) * matrix.panel_step);
  return matrix;
}

Matrix Group::take_panels(const Matrix& source) {
  if (!format.has_lanes()) return take_panels(source.rows, source.columns, format.tile_columns());
  return source.has_contiguous_rows() ? take_rows(source.rows, source.columns)
                                      : take_rows(source.columns, source.rows).transposed();
}

Array Group::take_array(Kind kind, int64_t size) {
  return {this, kind, take(size * kind.lanes * bit_width(kind.scalar) / 8)};
}

Val Group::job_width(Int columns, JobWidths widths) const {
  constexpr int64_t kJobsPerThread = 4;
  if (parameters.matrix_workers == 1 || widths.least == widths.most) return index(widths.most);
  const Val team = globals().team, units = index(columns) / (team * (kJobsPerThread * widths.least));
  return select(team > 1, min(max(units, 1) * widths.least, widths.most), widths.most);
}

void Group::share(std::string name, Int jobs, const Variables& arguments, Job body) {
  parallel_for(std::move(name), jobs, parameters.matrix_workers > 1 ? globals().team : Val(), arguments, body);
}

void Group::split(std::string name, Range range, Int length, Variables arguments, FunctionRef<void(Range)> body) {
  if (format.has_lanes()) return body(range);
  Val size = index(length);
  arguments.add(range, size);
  share(std::move(name), ceil_divide(range.size(), size), arguments,
        [&](Val, Val job) { body(range.piece(range.begin + job * size, size)); });
}

void Group::split_if_long(std::string name, Range range, int64_t length, const Variables& arguments,
                          FunctionRef<void(Range)> body) {
  if (parameters.matrix_workers == 1 || !is_long(range.limit, length)) return body(range);
  split(std::move(name), range, length, arguments, body);
}

// The first trip has nothing to apply, and only factors. So the code of `factor` is emitted once.
void Group::factor_in_blocks(int64_t pivots, int64_t columns, int64_t block_width, JobWidths widths,
                             FunctionRef<void(Range)> factor, FunctionRef<void(Range, Range)> apply) {
  loop(0, std::min(pivots + block_width, columns), block_width, {}, [&](Val k) {
    const Val rest = max(columns - block_width - k, 0);
    Val width = job_width(rest, widths);
    const Val jobs = select(k > 0, ceil_divide(rest, width) + 1, 1);
    share("update", jobs, {k, width}, [&](Val, Val job) {
      const Range all = range(0, columns), next = all.piece(k, block_width);
      const Range later = all.piece(next.end + (job - 1) * width, width);
      const Val is_first = eq(job, 0);
      when(k > 0, [&] {
        apply({k - block_width, min(k, pivots), pivots},
              {select(is_first, next.begin, later.begin), select(is_first, next.end, later.end), columns});
      });
      when(is_first & (k < pivots), [&] { factor(next); }, 0.2);
    });
  });
}

Number Group::not_a_number() const { return {real(NAN), format.parts == 2 ? real(NAN) : Val()}; }

Number Group::chunk_of(Number entry) const {
  if (format.has_lanes()) return entry;
  const int lanes = static_cast<int>(format.width) * format.parts;
  const Val re = builder().splat(entry.re, lanes);
  if (!entry.im) return re;
  std::vector<int> pattern(lanes);
  for (int k = 0; k < lanes; ++k) pattern[k] = k + k % 2 * lanes;
  return {builder().shuffle(re, builder().splat(entry.im, lanes), pattern), {}, true};
}

Val Group::first_entries(Val count) const {
  if (format.has_lanes()) return count > 0;
  const Scalar scalar = integer_scalar(bit_width(format.scalar));
  Vals places;
  for (int64_t k = 0; k < format.width * format.parts; ++k)
    places.push_back(builder().integer(scalar, k / format.parts));
  return builder().pack(places) < builder().resize(count, scalar, true);
}

Val Group::index_in_lanes(Int i) const {
  return builder().splat(builder().resize(index(i), format.index_kind().scalar, true), format.matrices);
}

}  // namespace rabbet::kernel::algebra
