#pragma once

#include <algorithm>

#include "base/function_ref.h"
#include "ir/graph.h"

// Range analysis: interval bounds on the elements of integer and pred arrays.
namespace rabbet::passes {

// Holds any element of any integer type, and the sum of two.
__extension__ using Wide = __int128;

// Bounds, both included, on every element of an array of integers or preds.
struct Range {
  Wide low = 0;
  Wide high = 0;

  bool is_exact() const { return low == high; }
  bool within(const Range& other) const { return other.low <= low && high <= other.high; }
  Range operator-() const { return {-high, -low}; }
  Range operator+(const Range& other) const { return {low + other.low, high + other.high}; }
  Range operator|(const Range& other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
};

inline bool has_range(ElementType element) { return is(element, kPred | kInteger); }
Range limits_of(ElementType element);

Wide integer_at(const Literal& literal, int64_t index);
// Wraps `value` into the type.
Literal integer_scalar(ElementType element, Wide value);

// The range of a result that has one, given those of its node's operands.
Range infer_range(Value value, FunctionRef<Range(Value)> range_of);

}  // namespace rabbet::passes
