#pragma once

#include <optional>

#include "ir/graph.h"

// What the region of a reduction or scatter means, recovered from its structure.

namespace rabbet {

// The value that leaves others unchanged under add, multiply, minimum, maximum, and, or and xor; for the sum of floats
// that is -0. Other ops have none, and neither has a type that cannot hold it.
std::optional<Literal> identity_of(Op op, ElementType element);

// The region (a, b) -> op(a, b).
GraphPtr combining_region(Op op, ElementType element);

// The op, if `region` applies one op that has an identity to its two parameters, in either order. On preds, add and
// maximum are reported as Or, and multiply and minimum as And.
std::optional<Op> combiner_of(const Graph& region);

enum class Extremum : uint8_t { Minimum, Maximum };

// Whether `region` is JAX's argmin or argmax of (value, index) pairs: it keeps the first pair if that has the better
// value, or a NaN, or an equal value and a lower index. Of equal values with different bits it keeps the second.
std::optional<Extremum> arg_extremum_of(const Graph& region);

// Sums of up to this many terms go in index order and in the element type. Longer ones may regroup.
inline constexpr int64_t kShortSum = 32;

// Each term that joins a running total may add a rounding error of 2^-24 of it in f32. These many in a row stay well
// within what a reduction (1e-5) and a product or convolution (1e-4) may be off by. More go into subtotals first.
inline constexpr int64_t kLongestChain = 64, kLongestProductChain = 1024;

// Whether `region` does arithmetic on floats, so that a long reduction with it could drift.
bool rounds(const Graph& region);

// How many windows of updates a scatter has, if it adds floats that may land on one element, and otherwise 0.
int64_t colliding_float_terms(const Node& scatter);
// Whether it has fewer updates than its array has elements, so that a pass over the array would cost more than it does.
inline bool is_sparse_scatter(const Node& scatter) {
  return scatter.operands.back().type().size() < scatter.type().size();
}

}  // namespace rabbet
