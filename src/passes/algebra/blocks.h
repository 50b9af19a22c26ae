#pragma once

#include <algorithm>

#include "passes/algebra/matrices.h"

// Factorisations and solves as loops over blocks, for a back end with no routines for them. Shapes are static,
// so each iteration works on the whole width, and masks select the part that counts.

namespace rabbet::passes {

// Wide enough for the products to be quick.
inline constexpr int64_t kLargeBlock = 64;

// Solves a x = b, reading only the one triangle of `a`.
Term solve_left(Term a, Term b, bool lower, bool unit_diagonal);
// The lower factor, from the lower triangle. Its last entry is NaN, or zero, unless `a` is positive definite.
Term cholesky_by_blocks(Term a);
// These return the results of an Lu, a Qr and a HouseholderProduct.
Values lu_by_blocks(Term a);
Values qr_by_blocks(Term a);
Term householder_product_by_blocks(Builder& builder, const Node& node);
// The results of a TridiagonalSolve.
Values solve_tridiagonal_by_rows(Builder& builder, const Node& node);

// The rest are helpers for the functions above. A `row`, a `column` or a `bound` is an s32 scalar.

inline Dims resized(Term x, int64_t rows, int64_t columns) { return concatenated(batch_of(x), Dims{rows, columns}); }

inline Term matrix_product(Term x, Term y) {
  const Dims batch = all_axes(row_axis(x));
  return x.with(x.builder().dot(x, y, {batch, batch, {column_axis(x)}, {row_axis(y)}}));
}

// The mask of `index <direction> bound`, where `index` is each element's position along `axis`.
inline Term where(Term x, int64_t axis, Comparison direction, Term bound) {
  return positions(x, axis).is(direction, bound.broadcast(x.dims()));
}
// `x` where that mask is true, and zero elsewhere.
inline Term masked(Term x, int64_t axis, Comparison direction, Term bound) {
  return where(x, axis, direction, bound).select(x, x.filled(0));
}
// A row, a column or one entry of each matrix, repeated to the size of `like`.
inline Term stretched(Term x, Term like) { return x.broadcast(like.dims(), all_axes(x.type().rank())); }

inline Values corner(Term x, Term row, Term column) {
  Values starts(row_axis(x), row.filled(0));
  starts.insert(starts.end(), {row, column});
  return starts;
}
inline Term block(Term x, Term row, Term column, int64_t rows, int64_t columns) {
  return x.with(x.builder().dynamic_slice(x, corner(x, row, column), resized(x, rows, columns)));
}
inline Term with_block(Term x, Term row, Term column, Term update) {
  return x.with(x.builder().dynamic_update_slice(x, update, corner(x, row, column)));
}
inline Term top_left(Term x, int64_t rows, int64_t columns) {
  return x.with(x.builder().slice(x, Dims(x.dims().size(), 0), resized(x, rows, columns)));
}

// Pads each matrix with zeros to at least these sizes.
inline Term zero_padded(Term x, int64_t to_rows, int64_t to_columns) {
  const Dims none(x.dims().size(), 0),
      more = {std::max<int64_t>(to_rows - rows(x), 0), std::max<int64_t>(to_columns - columns(x), 0)};
  return x.with(x.builder().pad(x, x.builder().splat(Type{x.element(), {}}, 0),
                                {none, concatenated(Dims(row_axis(x), 0), more), none}));
}

// LAPACK's `info` for each matrix: the first row, counted from 1, in which `is_zero_pivot` is true anywhere, or else 0.
inline Term first_zero_pivot(Term is_zero_pivot) {
  const Term row = positions(is_zero_pivot, row_axis(is_zero_pivot));
  const auto none = static_cast<double>(rows(row) + 1);
  const Term first = row.with(row.builder().reduce(Op::Minimum, is_zero_pivot.select(row + 1, row.filled(none)),
                                                   {row_axis(row), column_axis(row)}));
  return first.is(Comparison::Eq, none).select(first.filled(0), first);
}

// The size by which LAPACK chooses pivots: the sum of the magnitudes of a number's parts.
inline Term pivot_size(Term x) {
  const Term real = real_part(x).apply(Op::Abs);
  return is(x.element(), kComplex) ? real + x.apply(Op::Imag).apply(Op::Abs) : real;
}

// Reduces each column, so that each matrix becomes a single row.
inline Term down_columns(Op combiner, Term x) {
  return x.with(x.builder().reduce(combiner, x, {row_axis(x)})).reshaped(resized(x, 1, columns(x)));
}

}  // namespace rabbet::passes
