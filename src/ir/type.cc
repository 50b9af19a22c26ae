#include "ir/type.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace rabbet {

int64_t product(std::span<const int64_t> dims) {
  int64_t result = 1;
  for (const int64_t size : dims) result *= size;
  return result;
}

Dims strides_of(std::span<const int64_t> dims) {
  Dims strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * dims[axis - 1];
  return strides;
}

Dims all_axes(int64_t rank) {
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Dims other_axes(int64_t rank, std::span<const int64_t> axes) {
  Dims others;
  others.reserve(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (!contains(axes, axis)) others.push_back(axis);
  }
  return others;
}

Dims pick(std::span<const int64_t> items, std::span<const int64_t> axes) {
  Dims picked(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) picked[i] = items[axes[i]];
  return picked;
}

Dims inverse_permutation(std::span<const int64_t> permutation) {
  Dims inverse(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i) inverse[permutation[i]] = static_cast<int64_t>(i);
  return inverse;
}

Dims concatenated(std::span<const int64_t> first, std::span<const int64_t> second) {
  Dims both(first.size() + second.size());
  std::copy(second.begin(), second.end(), std::copy(first.begin(), first.end(), both.begin()));
  return both;
}

bool contains(std::span<const int64_t> items, int64_t item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

bool advance(Dims& index, std::span<const int64_t> dims) {
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (++index[axis] < dims[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

bool is_valid(const Type& type) {
  if (type.element == ElementType::Token) return type.dims.empty();
  int64_t bytes = byte_width(type.element);
  for (const int64_t size : type.dims) {
    if (size < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) return false;
  }
  return true;
}

std::string to_string(const Type& type) { return to_string(type.element) + "[" + join(type.dims) + "]"; }

}  // namespace rabbet
