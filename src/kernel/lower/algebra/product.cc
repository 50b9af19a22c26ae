#include "kernel/lower/algebra/product.h"

#include <numeric>

#include "base/arithmetic.h"
#include "kernel/lower/algebra/copy.h"
#include "kernel/lower/microkernel.h"

namespace rabbet::kernel::algebra {
namespace {

// This many rows of the left operand stay in the second-level cache from one panel to the next.
constexpr int64_t kStrip = 2 * kBlock;

RegisterTile register_tile(const Group& group, const Product& product) {
  const Format& format = group.format;
  const ElementType real = real_type(static_cast<ElementType>(group.parameters.element));
  const plan::MultiplyUnit unit = plan::unit_of(plan::DotInstruction::None, real);
  const int64_t columns = std::min(format.tile_columns(), round_up(product.columns.limit, format.width));
  return {.unit = unit,
          .rhs = real,
          .rows = group.target.vector_registers > 16 ? 8 : 6,  // Both divide kColumnsPerJob.
          .columns = columns * format.parts,
          .panel = format.tile_columns() * format.parts,
          .lanes = unit.columns(group.target),
          .unroll = std::gcd(product.depth.limit * format.parts, 4)};
}

// Complex numbers run as reals. As a b = re(a) b + im(a) (i b), each row b of `panel` is followed by a row i b.
Val with_rows_times_i(Group& group, const Matrix& panel, Val depth) {
  Builder& builder = group.builder();
  const Val rows = builder.stack(2 * kBlock * panel.down);
  group.loop(0, depth, [&](Val k) {
    for (int64_t j = 0; j < panel.panel_columns; j += group.format.width) {
      const Number b = panel.chunk(k, j);
      const Val place = k * (2 * panel.down) + j * panel.across;
      group.store(b.re, builder.offset(rows, place));
      group.store(times_i(b).re, builder.offset(rows, place + panel.down));
    }
  });
  return rows;
}

void multiply_panel(Group& group, const Product& product, Range rows, Val j) {
  const RegisterTile tile = register_tile(group, product);
  const Matrix panel = product.right.from(0, j);
  const Val depth = product.depth.size(), terms = depth * group.format.parts, zero = group.index(0);
  const Val rhs = group.format.parts == 2 ? with_rows_times_i(group, panel, depth) : panel.address(0, 0);
  group.loop(rows.begin, rows.end, tile.rows, {}, [&](Val i) {
    MicrokernelArguments arguments = {.rhs = rhs,
                                      .rhs_ahead = rhs,
                                      .result = product.result.from(i, j).address(0, 0),
                                      .lhs_stride = group.index(product.left.down),
                                      .panel_stride = zero,
                                      .result_stride = group.index(product.result.down),
                                      .ahead_step = zero,
                                      .last_row = rows.end - 1 - i,
                                      .panels = group.index(1),
                                      .depth = terms,
                                      .block = group.index(1)};
    for (int64_t r = 0; r < tile.rows; ++r)
      arguments.lhs_rows.push_back(product.left.address(i + min(arguments.last_row, r), 0));
    const double products = static_cast<double>(tile.rows * tile.columns) * group.typical(terms);
    group.spend(call_microkernel(tile, arguments), products / tile.unit.products_per_cycle(group.target));
  });
}

}  // namespace

void add_product(Group& group, Product product) {
  const Variables arguments = {product.result, product.left,    product.right,
                               product.rows,   product.columns, product.depth};
  group.outline("add_product", arguments, [&] {
    const int64_t width = group.format.tile_columns();
    group.loop(product.rows.begin, product.rows.end, kStrip, {}, [&](Val top) {
      group.loop(product.columns.begin, product.columns.end, width, {}, [&](Val j) {
        Range strip = product.rows.piece(top, kStrip);
        if (product.is_upper) strip.end = min(strip.end, j + width);
        multiply_panel(group, product, strip, j);
      });
    });
  });
}

void pack_negated(Group& group, const Matrix& left, const Matrix& from, Range rows, Range depth, bool conjugates) {
  copy(group, left, from, rows, depth, [&](Number x, const Matrix&) { return -conjugate(x, conjugates); });
}

}  // namespace rabbet::kernel::algebra
