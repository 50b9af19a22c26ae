#include "ir/difference.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace rabbet {

std::string difference_by(const Literal& expected, const Literal& actual,
                          FunctionRef<bool(const FloatPair&)> is_close) {
  const Type& type = expected.type();
  if (type != actual.type()) return text("expected a {}, got a {}", type, actual.type());
  if (expected == actual) return {};
  const ElementType element = real_type(type.element);
  const auto agree_at = [&](int64_t i, int part) {
    const uint64_t wanted = expected.bits(i, part), got = actual.bits(i, part);
    if (wanted == got || !is(element, kFloat)) return wanted == got;
    const FloatPair pair = {expected.real(i, part), actual.real(i, part), ulps_between(element, wanted, got), i};
    if (std::isnan(pair.expected) || std::isnan(pair.actual))
      return std::isnan(pair.expected) == std::isnan(pair.actual);
    return is_close(pair);
  };
  int64_t count = 0, first = 0;
  for (int64_t i = type.size() - 1; i >= 0; --i) {
    if (agree_at(i, 0) && (element == type.element || agree_at(i, 1))) continue;
    ++count;
    first = i;
  }
  if (count == 0) return {};
  Dims index = strides_of(type.dims);
  for (size_t axis = 0; axis < index.size(); ++axis) index[axis] = first / index[axis] % type.dims[axis];
  return text("{} of the elements of {} differ; at [{}] expected {}, got {}", count, type, join(index),
              element_text(expected, first), element_text(actual, first));
}

uint64_t ulps_between(ElementType element, uint64_t a, uint64_t b) {
  const uint64_t sign = info(element).format.has_sign ? uint64_t{1} << (bit_width(element) - 1) : 0;
  const uint64_t low = std::min(a & ~sign, b & ~sign);
  const uint64_t high = std::max(a & ~sign, b & ~sign);
  return ((a ^ b) & sign) != 0 ? high + low : high - low;
}

double magnitude_at(const Literal& x, int64_t index) { return std::hypot(x.real(index), x.real(index, 1)); }

double largest_magnitude(const Literal& x) {
  double largest = 0;
  for (int64_t i = 0, size = x.type().size(); i < size; ++i) {
    if (const double magnitude = magnitude_at(x, i); std::isfinite(magnitude)) largest = std::max(largest, magnitude);
  }
  return largest;
}

}  // namespace rabbet
