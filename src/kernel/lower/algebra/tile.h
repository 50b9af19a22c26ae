#pragma once

#include "kernel/lower/algebra/group.h"

// The register tile in which Cholesky, LU and the triangular solve work on one block. With AVX2 and f64:
//
//   tile[4, 8] = x[i : i + 4, j : j + 8]
//   for each k of the depth:  tile -= a[i : i + 4, k] * x[k, j : j + 8]     // 4 broadcasts, 2 loads, 8 FMAs
//   to solve, substitute with the triangle a[i : i + 4, i : i + 4]          // still in registers
//
// So a solve runs about as fast as a product, and needs no inverted blocks, which would cost it its backward error.

namespace rabbet::kernel::algebra {

// A Divisor for each row, in scratch.
struct Divisors {
  static Divisors take(Group& group, int64_t rows, bool has_scales);
  Divisor operator[](Int i) const { return {scales ? (*scales)[i] : Val(), reciprocals.entry(0, i)}; }
  void set(Int i, const Divisor& divisor) const;

  Matrix reciprocals;
  std::optional<Array> scales;
};

// The left operand of a product or a solve.
struct Coefficients {
  friend void collect(Variables& all, Coefficients& a) { all.add(a.panels); }

  // The view from (i, k) on, as far as a panel reaches. Its entries are still to be conjugated.
  Matrix from(Val i, Val k) const { return is_transposed ? panels.panel_at(k, i).transposed() : panels.panel_at(i, k); }

  Matrix panels;
  bool is_transposed = false, is_conjugated = false;
  std::optional<Divisors> divisors;  // Without them, the diagonal is 1.
};

class Tile {
 public:
  // Loads `rows` by `columns` of `x` at (i, j), which starts a panel.
  Tile(Group& group, const Matrix& x, Val i, Val j, int64_t rows, int64_t columns);

  // Subtracts a[the tile's rows, depth] times x[depth, the tile's columns].
  void subtract(const Coefficients& a, Range depth);
  // Solves with the lower triangle of `a` on the tile's rows, or backward with the upper.
  void substitute(const Coefficients& a, Order order);
  void subtract_from_row(int64_t r, Number factor, const Numbers& row);
  void save() const;

  std::vector<Numbers> chunks;  // By row.

 private:
  Numbers load_row(Int i) const;

  Group& group_;
  Matrix panel_;
  Val i_;
  int64_t columns_;
};

// Visits each panel of `columns`, with its width in whole chunks.
void for_each_panel(Group& group, Range columns, FunctionRef<void(Val j, int64_t width)> visit);

// Replaces x[rows, j : j + width] with its solution for the triangle a[rows, rows].
void solve_panel(Group& group, const Coefficients& a, const Matrix& x, Range rows, Val j, int64_t width, Order order);
// The same for any columns, in a function of its own.
void solve_tiles(Group& group, Coefficients a, Matrix x, Range rows, Range columns, Order order = Order::Forward);

}  // namespace rabbet::kernel::algebra
