#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <string>

#include "base/text.h"
#include "ir/literal.h"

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

// How many steps lie between two encodings of a float. The zeros are one value, and infinity follows the largest.
inline uint64_t ulps_between(ElementType element, uint64_t a, uint64_t b) {
  const uint64_t sign = info(element).format.has_sign ? uint64_t{1} << (bit_width(element) - 1) : 0;
  const uint64_t low = std::min(a & ~sign, b & ~sign);
  const uint64_t high = std::max(a & ~sign, b & ~sign);
  return ((a ^ b) & sign) != 0 ? high + low : high - low;
}

inline double magnitude_at(const Literal& x, int64_t i) {
  return std::hypot(x.real(i), is(x.type().element, kComplex) ? x.real(i, 1) : 0);
}

inline double largest_magnitude(const Literal& x) {
  double largest = 0;
  for (int64_t i = 0, size = x.type().size(); i < size; ++i) {
    if (const double magnitude = magnitude_at(x, i); std::isfinite(magnitude)) largest = std::max(largest, magnitude);
  }
  return largest;
}

inline std::string element_text(const Literal& x, int64_t i) {
  const ElementType element = x.type().element;
  if (is(element, kComplex)) return text("({}, {})", x.real(i), x.real(i, 1));
  if (is(element, kFloat)) return text("{} ({:#x})", x.real(i), x.bits(i));
  return is(element, kSigned) ? text("{}", x.integer(i)) : text("{}", x.bits(i));
}

inline bool agree_at(const Literal& expected, const Literal& actual, int64_t i, int part, const Tolerance& tolerance) {
  if (expected.bits(i, part) == actual.bits(i, part)) return true;
  const ElementType element = real_type(expected.type().element);
  if (!is(element, kFloat)) return false;
  const double wanted = expected.real(i, part);
  const double got = actual.real(i, part);
  if (std::isnan(wanted) || std::isnan(got)) return std::isnan(wanted) && std::isnan(got);
  if (tolerance.is_exact()) return false;
  if (ulps_between(element, expected.bits(i, part), actual.bits(i, part)) <= tolerance.ulps) return true;
  const double error = std::fabs(wanted - got);
  const double magnitude = magnitude_at(expected, i);
  return error <= tolerance.absolute || (std::isfinite(magnitude) && error <= tolerance.relative * magnitude);
}

// Empty if the two agree. Otherwise it tells how many elements differ, and the first.
inline std::string difference(const Literal& expected, const Literal& actual, Tolerance tolerance = {}) {
  const Type& type = expected.type();
  if (type != actual.type()) return text("expected a {}, got a {}", type, actual.type());
  if (type.bytes() == 0 || std::memcmp(expected.data(), actual.data(), type.bytes()) == 0) return {};
  if (tolerance.of_largest > 0) {
    tolerance.absolute = std::max(tolerance.absolute, tolerance.of_largest * largest_magnitude(expected));
  }
  const bool is_complex = is(type.element, kComplex);
  int64_t count = 0;
  int64_t first = 0;
  for (int64_t i = type.size() - 1; i >= 0; --i) {
    if (agree_at(expected, actual, i, 0, tolerance) && (!is_complex || agree_at(expected, actual, i, 1, tolerance))) {
      continue;
    }
    ++count;
    first = i;
  }
  if (count == 0) return {};
  Dims index = strides_of(type.dims);
  for (size_t axis = 0; axis < index.size(); ++axis) index[axis] = first / index[axis] % type.dims[axis];
  return text("{} of the elements of {} differ; at [{}] expected {}, got {}", count, type, join(index),
              element_text(expected, first), element_text(actual, first));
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
