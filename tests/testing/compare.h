#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include "base/text.h"
#include "ir/difference.h"

// Comparing literals. Write `EXPECT_EQ(difference(expected, actual), "")`.

namespace rabbet::testing {

// How far floats may differ: any one bound is enough. The default asks for equal bits, so that -0 is not +0. A NaN
// always equals any other NaN, and nothing else.
struct Tolerance {
  uint64_t ulps = 0;
  double absolute = 0;
  double relative = 0;    // To the magnitude of the expected element.
  double of_largest = 0;  // Relative to the largest finite magnitude in the expected array.

  bool is_exact() const { return ulps == 0 && absolute == 0 && relative == 0 && of_largest == 0; }
};

// Empty if the two agree. Otherwise it tells how many elements differ, and the first.
inline std::string difference(const Literal& expected, const Literal& actual, Tolerance tolerance = {}) {
  if (tolerance.of_largest > 0) {
    tolerance.absolute = std::max(tolerance.absolute, tolerance.of_largest * largest_magnitude(expected));
  }
  return difference_by(expected, actual, [&](const FloatPair& pair) {
    if (tolerance.is_exact()) return false;
    const double error = std::fabs(pair.expected - pair.actual), magnitude = magnitude_at(expected, pair.index);
    return pair.ulps <= tolerance.ulps || error <= tolerance.absolute ||
           (std::isfinite(magnitude) && error <= tolerance.relative * magnitude);
  });
}

inline std::string difference(std::span<const Literal> expected, std::span<const Literal> actual,
                              const Tolerance& tolerance = {}) {
  if (expected.size() != actual.size()) return text("expected {} results, got {}", expected.size(), actual.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string found = difference(expected[i], actual[i], tolerance);
    if (!found.empty()) return text("result {}: {}", i, found);
  }
  return {};
}

}  // namespace rabbet::testing
