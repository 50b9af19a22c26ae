#pragma once

#include <string>

#include "base/function_ref.h"
#include "ir/literal.h"

// Comparing literals.

namespace rabbet {

// Two floats whose bits differ, and of which neither is a NaN. Each may be one part of a complex element.
struct FloatPair {
  double expected = 0, actual = 0;
  uint64_t ulps = 0;  // How many floats apart they are. The zeros count as one, and infinity follows the largest.
  int64_t index = 0;
};

// Empty if the two agree. Otherwise a message that counts the differing elements and shows the first. A NaN equals any
// other NaN and nothing else, and integers must be equal.
std::string difference_by(const Literal& expected, const Literal& actual, FunctionRef<bool(const FloatPair&)> is_close);

uint64_t ulps_between(ElementType element, uint64_t a, uint64_t b);
double magnitude_at(const Literal& x, int64_t index);
// The largest magnitude among the finite elements.
double largest_magnitude(const Literal& x);

}  // namespace rabbet
