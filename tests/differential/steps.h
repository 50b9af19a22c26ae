#pragma once

#include "differential/scope.h"

// A step adds an op, or a pattern of them, to a scope.

namespace rabbet::differential {

// Takes `count` steps at random.
void grow(Scope& scope, int64_t count);

// elementwise.cc
void add_unary(Scope& scope);
void add_binary(Scope& scope);
void add_selection(Scope& scope);
// Selects whose arms are long, share values, and are taken by few elements, by most, or by none.
void add_piecewise(Scope& scope);
void add_conversion(Scope& scope);
void add_bitcast(Scope& scope);
void add_complex(Scope& scope);
// Sums, products, conjugates and real multiples of complex arrays.
void add_complex_arithmetic(Scope& scope);
void add_map(Scope& scope);
// Some exact binary op, of `x` and a value of its type.
Value combine(Scope& scope, Value x, Value y);

// movement.cc
void add_broadcast(Scope& scope);
void add_reshape(Scope& scope);
void add_transpose(Scope& scope);
void add_reverse(Scope& scope);
void add_slice(Scope& scope);
void add_pad(Scope& scope);
void add_concatenate(Scope& scope);
void add_stencil(Scope& scope);
// Shifted parts of an array, added to most of another, as a banded matrix product is written.
void add_bands(Scope& scope);

// chains.cc
void add_chain(Scope& scope);

// indexing.cc. A `counter`, if there is one, may serve as an index.
Value read_slice(Scope& scope, Value x, Value counter = {});
Value write_slice(Scope& scope, Value x, Value counter = {});
Value gather_from(Scope& scope, Value x);
Values scatter_into(Scope& scope, const Values& inputs);
// total + scatter-add(zeros), as a gradient has it.
Value add_scattered(Scope& scope, Value total);

// reductions.cc
void add_reduce(Scope& scope);
void add_normalization(Scope& scope);
void add_variadic_reduce(Scope& scope);
void add_arg_extremum(Scope& scope);
void add_reduce_window(Scope& scope);
void add_scan(Scope& scope);
void add_select_and_scatter(Scope& scope);
// For an axis of `length` elements.
WindowAxis pick_window_axis(Random& random, int64_t length, bool may_dilate);
int64_t window_count(const WindowAxis& window, int64_t length);
// Applies each op to one pair of (a..., b...).
GraphPtr pairwise_region(const std::vector<Op>& ops, const Values& operands);

// sorts.cc
void add_sort(Scope& scope);
void add_top_k(Scope& scope);

// searches.cc
void add_search(Scope& scope);

// products.cc
void add_dot(Scope& scope);
void add_convolution(Scope& scope);
// Matrix products in a row, with epilogues and normalisations of the rows between them.
void add_layers(Scope& scope);
// A few rows by weights that are unpacked and scaled.
void add_quantised_layer(Scope& scope);
// The products of attention and of its gradient, around a normalisation that is exact.
void add_attention(Scope& scope);

// control.cc
void add_while(Scope& scope);
void add_case(Scope& scope);
void add_call(Scope& scope);
void add_barrier(Scope& scope);

// custom_call.cc
void add_custom_call(Scope& scope);

// approximate.cc. These add results to the entry graph.
void add_math_function(Scope& scope);
void add_fft(Scope& scope);
void add_linear_algebra(Scope& scope);
void add_batch_norm(Scope& scope);

}  // namespace rabbet::differential
