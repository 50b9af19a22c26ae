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

// Sums of up to this many terms go in index order and in the element type. Longer ones may be reassociated.
inline constexpr int64_t kShortSum = 32;

// The most terms that may join one running total in a row. In f32, each may add a rounding error of 2^-24 of the total,
// so these limits stay well within the error allowed to a reduction (1e-5) and to a product or convolution (1e-4).
// Longer sums use subtotals.
inline constexpr int64_t kLongestChain = 64, kLongestProductChain = 1024;

// Whether `region` does arithmetic on floats, so that a long reduction with it could build up rounding error.
bool rounds(const Graph& region);

// How many windows of updates a scatter has, if it adds floats that may land on one element, and otherwise 0.
int64_t colliding_float_terms(const Node& scatter);
// Whether a scatter has fewer updates than its array has elements, so that a pass over the array would cost more than
// the scatter itself.
inline bool is_sparse_scatter(const Node& scatter) {
  return scatter.operands.back().type().size() < scatter.type().size();
}

}  // namespace rabbet
