#pragma once

#include "ir/term.h"

// What the passes on linear algebra share. Every array here is a batch of matrices, whose last two axes are the rows
// and columns.

namespace rabbet::passes {

inline int64_t row_axis(Value x) { return x.type().rank() - 2; }
inline int64_t column_axis(Value x) { return x.type().rank() - 1; }
inline int64_t rows(Value x) { return x.dims()[row_axis(x)]; }
inline int64_t columns(Value x) { return x.dims().back(); }
inline Dims batch_of(Value x) { return {x.dims().begin(), x.dims().end() - 2}; }

inline Dims swap_of_last_axes(Value x) {
  return concatenated(all_axes(row_axis(x)), Dims{column_axis(x), row_axis(x)});
}
inline Term transposed(Term x) { return x.with(x.builder().transpose(x, swap_of_last_axes(x))); }
inline bool is_transposed(Value x) {
  return x.op() == Op::Transpose && x->attrs<AxesAttrs>().axes == swap_of_last_axes(x);
}
inline Term adjoint(Term x) { return transposed(x).conjugate(); }
inline Term real_part(Term x) { return is(x.element(), kComplex) ? x.apply(Op::Real) : x; }

// The index of each element along `axis`.
inline Term positions(Term x, int64_t axis) { return x.with(x.builder().iota(x.type().with(ElementType::S32), axis)); }
// Whether each element lies in the lower triangle, or in the upper. Both have the diagonal.
inline Term triangle_mask(Term x, bool lower) {
  return positions(x, row_axis(x)).is(lower ? Comparison::Ge : Comparison::Le, positions(x, column_axis(x)));
}

// For each matrix of a Cholesky, TridiagonalSolve, Eigh or Svd, whether the op succeeded. A failure gives NaNs.
Term succeeds(Builder& builder, const Node& node);

// A TriangularSolve or a Select on new operands, without the masks that make no difference to it. Empty if it has none.
Value without_masks(Builder& builder, const Node& node, const Values& operands);

// If `loop` turns an Lu's pivots into a permutation, returns the loop's results with the Lu's own permutation in place
// of that one. Otherwise returns nothing.
Values with_permutation_from_lu(Builder& builder, const Node& loop);

// Whether an op on such matrices is better unrolled into ops on their entries than left to a library routine.
bool is_tiny_matrix(const Type& matrices);

}  // namespace rabbet::passes
