#include "kernel/lower/algebra/tile.h"

#include "base/arithmetic.h"

namespace rabbet::kernel::algebra {

Divisors Divisors::take(Group& group, int64_t rows, bool has_scales) {
  // Without scales, the divisors are real.
  if (!has_scales) return {group.take_rows(group.format.real(), 1, rows), std::nullopt};
  return {group.take_rows(1, rows), group.take_array(group.format.real_kind(), rows)};
}

void Divisors::set(Int i, const Divisor& divisor) const {
  reciprocals.set(0, i, divisor.reciprocal);
  if (scales) scales->set(i, divisor.scale);
}

Tile::Tile(Group& group, const Matrix& x, Val i, Val j, int64_t rows, int64_t columns)
    : group_(group), panel_(x.from(0, j)), i_(i), columns_(columns) {
  for (int64_t r = 0; r < rows; ++r) chunks.push_back(load_row(i + r));
}

Numbers Tile::load_row(Int i) const {
  Numbers row;
  for (int64_t c = 0; c < columns_; c += group_.format.width) row.push_back(panel_.chunk(i, c));
  return row;
}

void Tile::save() const {
  for (int64_t r = 0; r < std::ssize(chunks); ++r) {
    for (int64_t c = 0; c < std::ssize(chunks[r]); ++c) panel_.set(i_ + r, c * group_.format.width, chunks[r][c]);
  }
}

void Tile::subtract_from_row(int64_t r, Number factor, const Numbers& row) {
  for (size_t c = 0; c < row.size(); ++c) chunks[r][c] = minus_product(chunks[r][c], factor, row[c]);
}

void Tile::subtract(const Coefficients& a, Range depth) {
  const auto subtract_run = [&](Val first, Val count) {
    const Matrix left = a.from(i_, first);
    group_.loop(0, count, {chunks}, [&](Val k) {
      const Numbers row = load_row(first + k);
      for (int64_t r = 0; r < std::ssize(chunks); ++r)
        subtract_from_row(r, conjugate(left.entry(r, k), a.is_conjugated), row);
    });
  };
  // A row of `a` crosses its panels, and a column does not.
  const int64_t run = a.panels.panel_columns;
  if (a.is_transposed || run == 0) return subtract_run(depth.begin, depth.size());
  group_.loop(depth.begin, depth.end, run, {chunks}, [&](Val k) { subtract_run(k, min(depth.end - k, run)); });
}

void Tile::substitute(const Coefficients& a, Order order) {
  const Matrix triangle = a.from(i_, i_);
  const int64_t rows = std::ssize(chunks);
  const auto row_at = [&](int64_t step) { return order == Order::Forward ? step : rows - 1 - step; };
  for (int64_t step = 0; step < rows; ++step) {
    const int64_t r = row_at(step);
    if (a.divisors) {
      const Divisor divisor = (*a.divisors)[i_ + r];
      for (Number& chunk : chunks[r]) chunk = divisor.divide(chunk);
    }
    for (int64_t later = step + 1; later < rows; ++later)
      subtract_from_row(row_at(later), conjugate(triangle.entry(row_at(later), r), a.is_conjugated), chunks[r]);
  }
}

void for_each_panel(Group& group, Range columns, FunctionRef<void(Val, int64_t)> visit) {
  const int64_t width = group.format.width;
  const Range padded = {columns.begin, ceil_divide(columns.end, width) * width, round_up(columns.limit, width)};
  group.for_each_piece(padded, group.format.tile_columns(), visit);
}

void solve_panel(Group& group, const Coefficients& a, const Matrix& x, Range rows, Val j, int64_t width, Order order) {
  const auto solve_tile = [&](Val i, int64_t height) {
    Tile tile(group, x, i, j, height, width);
    tile.subtract(a, order == Order::Forward ? Range{rows.begin, i} : Range{i + height, rows.end});
    tile.substitute(a, order);
    tile.save();
  };
  group.for_each_piece(rows, group.format.tile_rows(), solve_tile, order);
}

void solve_tiles(Group& group, Coefficients a, Matrix x, Range rows, Range columns, Order order) {
  group.outline("solve_tiles", {a, x, rows, columns}, [&] {
    for_each_panel(group, columns, [&](Val j, int64_t width) { solve_panel(group, a, x, rows, j, width, order); });
  });
}

}  // namespace rabbet::kernel::algebra
