#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/element_type.h"

namespace rabbet {

// Sizes, axis numbers, or one number for each axis.
using Dims = std::vector<int64_t>;

int64_t product(std::span<const int64_t> dims);
// The strides of a row-major array, in elements.
Dims strides_of(std::span<const int64_t> dims);
// {0, 1, ..., rank - 1}.
Dims all_axes(int64_t rank);
// The axes below `rank` that are not in `axes`, ascending.
Dims other_axes(int64_t rank, std::span<const int64_t> axes);
// {items[axes[0]], items[axes[1]], ...}.
Dims pick(std::span<const int64_t> items, std::span<const int64_t> axes);
Dims inverse_permutation(std::span<const int64_t> permutation);
Dims concatenated(std::span<const int64_t> first, std::span<const int64_t> second);
bool contains(std::span<const int64_t> items, int64_t item);
// Steps `index` to the next point of `dims` in row-major order. Returns false when it wraps to all zeros.
bool advance(Dims& index, std::span<const int64_t> dims);
// Without this overload, argument-dependent lookup would prefer std::advance.
inline bool advance(Dims& index, const Dims& dims) { return advance(index, std::span<const int64_t>(dims)); }

// A row-major array of static shape. A token has no dimensions and no bytes. The verifier bounds sizes, so that
// bytes() never overflows.
struct Type {
  ElementType element = ElementType::F32;
  Dims dims;

  int64_t rank() const { return static_cast<int64_t>(dims.size()); }
  int64_t size() const { return product(dims); }
  int64_t bytes() const { return size() * byte_width(element); }
  Type with(ElementType other) const { return {other, dims}; }
  bool operator==(const Type&) const = default;
};

// An array of up to this many elements is *tiny*: it is held in SSA values, and needs no buffer.
inline constexpr int64_t kTinySize = 32;
inline bool is_tiny(const Type& type) { return type.size() <= kTinySize; }

// Whether no size is negative, a token has none, and the bytes fit an int64_t even if each empty axis had one element.
bool is_valid(const Type& type);

// "f32[8,64]".
std::string to_string(const Type& type);

}  // namespace rabbet
