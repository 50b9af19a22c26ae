#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "eval/scalar.h"

// Reading, writing and visiting the elements of literals.

namespace rabbet::eval {

// A literal's elements, by their place in memory. It shares the literal's bytes.
class Elements {
 public:
  explicit Elements(Literal literal)
      : literal_(std::move(literal)),
        is_complex_(is_complex(literal_.type().element)),
        part_bits_(bit_width(real_type(literal_.type().element))) {}
  explicit Elements(Type type) : Elements(Literal(std::move(type))) {}

  const Literal& literal() const { return literal_; }

  Scalar get(int64_t i) const { return is_complex_ ? Scalar{load(2 * i), load(2 * i + 1)} : Scalar{load(i)}; }

  void set(int64_t i, Scalar value) {
    if (!is_complex_) return store(i, value.real);
    store(2 * i, value.real);
    store(2 * i + 1, value.imag);
  }

 private:
  template <typename Word>
  uint64_t load_word(int64_t i) const {
    Word word;
    std::memcpy(&word, literal_.data() + i * sizeof(Word), sizeof(Word));
    return word;
  }
  template <typename Word>
  void store_word(int64_t i, uint64_t bits) {
    const auto word = static_cast<Word>(bits);
    std::memcpy(literal_.data() + i * sizeof(Word), &word, sizeof(Word));
  }

  uint64_t load(int64_t i) const {
    switch (part_bits_) {
      case 64: return load_word<uint64_t>(i);
      case 32: return load_word<uint32_t>(i);
      case 16: return load_word<uint16_t>(i);
      default: return load_word<uint8_t>(i) & low_bits(part_bits_);
    }
  }
  void store(int64_t i, uint64_t bits) {
    switch (part_bits_) {
      case 64: return store_word<uint64_t>(i, bits);
      case 32: return store_word<uint32_t>(i, bits);
      case 16: return store_word<uint16_t>(i, bits);
      default: return store_word<uint8_t>(i, bits);
    }
  }

  Literal literal_;
  bool is_complex_;
  int part_bits_;
};

std::vector<Elements> elements_of(std::span<const Literal> literals);
// New arrays of zero bits.
std::vector<Elements> elements_of(std::span<const Type> types);
std::vector<Literal> literals_of(std::span<const Elements> arrays);

// For floats and complex numbers.
std::vector<WideComplex> widen(const Literal& literal);
Literal narrow(const Type& type, std::span<const WideComplex> values);

// Visits the points of `dims` in row-major order, and then starts again. A point's offset is `start` plus the sum of
// its index times `strides`.
class Walk {
 public:
  Walk(const Dims& dims, const Dims& strides, int64_t start = 0);
  // Over some axes of a row-major array, at index 0 of the others.
  static Walk along(const Dims& dims, const Dims& axes) { return {pick(dims, axes), pick(strides_of(dims), axes)}; }

  int64_t size() const { return size_; }

  // Returns the current point's offset, and moves on.
  int64_t next() {
    const int64_t current = offset_;
    for (Axis& axis : minor_to_major_) {
      offset_ += axis.stride;
      if (++axis.index < axis.size) break;
      offset_ -= axis.stride * axis.size;
      axis.index = 0;
    }
    return current;
  }

 private:
  struct Axis {
    int64_t size, stride, index;
  };

  std::vector<Axis> minor_to_major_;
  int64_t size_;
  int64_t offset_;
};

// The strides with which an array of `dims` is read when its axes are the `axes` of one with `rank` axes.
Dims broadcast_strides(const Dims& dims, const Dims& axes, int64_t rank);

}  // namespace rabbet::eval
