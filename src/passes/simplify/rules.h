#pragma once

#include <optional>

#include "passes/rewriting.h"
#include "passes/simplify/simplifier.h"

// The algebraic simplifier's rules, by op family. Each takes a node of the graph being built and returns a simpler
// replacement, or else a null value or no values. No rule changes the bits of an exact op's result, except those of a
// NaN. The only reassociation allowed is of a scatter-add with the array that it is added to.

namespace rabbet::passes {

// Constants of up to this many elements are made by folding, and rebuilt in the regions that use them.
inline constexpr int64_t kSmallConstant = 256;

// constants.cc
Value fold(Simplifier& s, const Node& node);
// empty.cc. It comes first, so the other rules never meet an operand without elements.
Values remove_empty(Simplifier& s, const Node& node);

// elementwise.cc
Value simplify_elementwise(Simplifier& s, const Node& node);
// sums.cc
Value simplify_sparse_sum(Simplifier& s, Value x, Value y);
Value update_as_pad(Simplifier& s, Value x, Value update, const Dims& starts);
// predicates.cc
Value simplify_not(Simplifier& s, const Node& node);
Value simplify_compare(Simplifier& s, const Node& node);
Value simplify_select(Simplifier& s, const Node& node);

// shapes.cc
Value simplify_iota(Simplifier& s, const Node& node);
Value simplify_broadcast(Simplifier& s, const Node& node);
Value simplify_reshape(Simplifier& s, const Node& node);
Value simplify_transpose(Simplifier& s, const Node& node);
Value simplify_reverse(Simplifier& s, const Node& node);

// slices.cc
Value simplify_slice(Simplifier& s, const Node& node);
Value simplify_pad(Simplifier& s, const Node& node);
Value simplify_concatenate(Simplifier& s, const Node& node);

// indexing.cc
Value simplify_dynamic_slice(Simplifier& s, const Node& node);
Value simplify_dynamic_update_slice(Simplifier& s, const Node& node);
Value select_within_update(Simplifier& s, const Node& select);

// gathers.cc
Value simplify_gather(Simplifier& s, const Node& node);
Values simplify_scatter(Simplifier& s, const Node& node);

// batched_indexing.cc. If find_batching_axis finds one, it updates `axes` and returns the remaining indices.
Value find_batching_axis(Simplifier& s, Value x, Value indices, IndexingAxes& axes);
Value select_within_scatter(Simplifier& s, const Node& select);

// reductions.cc
Values simplify_reduce(Simplifier& s, const Node& node);
Values simplify_sort(Simplifier& s, const Node& node);
Value simplify_dot(Simplifier& s, const Node& node);
Value simplify_convolution(Simplifier& s, const Node& node);
Value transpose_within_product(Simplifier& s, const Node& transpose);

// loops.cc and cases.cc. These take a node of the old graph with its operands in the new, and always build it.
Values simplify_loop(Simplifier& s, const Node& loop, const Values& initial);
Values simplify_case(Simplifier& s, const Node& node, const Values& operands);

// Queries on values, for the rules.

inline bool is_empty(Value x) { return contains(x.dims(), 0); }
inline const Dims& axes_of(Value x) { return x->attrs<AxesAttrs>().axes; }
inline int64_t axis_of(Value x) { return x->attrs<AxisAttrs>().axis; }

// Whether every element of `x` is the real `number`, with the same sign if that is a float's zero.
bool is_splat(Value x, double number);
bool are_equal_splats(Value x, Value y);

// The axes whose size is not 1, and their sizes.
Dims long_axes(const Dims& dims);
Dims squeezed(const Dims& dims);
// Whether `x` is a reshape that only adds or drops axes of size 1.
bool is_unit_reshape(Value x);

// An array that only repeats `source`, which has no axis of size 1 and runs along `axes`, ascending.
struct Spread {
  Value source;
  Dims axes;
};
std::optional<Spread> spread_of(Value x);

// The slice that takes a block of `sizes` at `starts`.
SliceAttrs block_at(Dims starts, const Dims& sizes);
// The last start at which a block of `sizes` fits along `axis` of `x`, capped at the largest value of the type of
// `start`.
Wide last_start(Value start, Value x, const Dims& sizes, size_t axis);
bool only_adds_edges(const PadAttrs& pad);
// The axis along which two shapes of one rank differ, if there is just one.
std::optional<int64_t> only_differing_axis(const Dims& first, const Dims& second);

}  // namespace rabbet::passes
