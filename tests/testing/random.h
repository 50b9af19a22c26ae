#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <utility>

#include "ir/literal.h"

// Seeded random choices and literals, the same on every platform.

namespace rabbet::testing {

// Steele, Lea and Flood's SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits() {
    uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
    return mixed ^ (mixed >> 31);
  }
  // Both ends included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(bits() % (high - low + 1)); }
  double uniform(double low, double high) { return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53; }
  bool chance(double probability) { return uniform(0, 1) < probability; }

  template <typename Range>
  auto one_of(const Range& items) {
    return std::begin(items)[between(0, std::ssize(items) - 1)];
  }
  template <typename T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[between(0, std::ssize(items) - 1)];
  }

  Dims permutation(int64_t count) {
    Dims items = all_axes(count);
    for (int64_t i = count - 1; i > 0; --i) std::swap(items[i], items[between(0, i)]);
    return items;
  }

 private:
  uint64_t state_;
};

inline uint64_t mask_of(int bits) { return ~uint64_t{0} >> (64 - bits); }

// The encoding of a value at which arithmetic on `element`, which is not complex, tends to go wrong.
inline uint64_t edge_bits(Random& random, ElementType element) {
  const ElementInfo& type = info(element);
  const uint64_t all = mask_of(type.bits);
  const uint64_t top = uint64_t{1} << (type.bits - 1);
  if (type.family != kFloat) {
    const uint64_t width = type.bits;
    return random.one_of<uint64_t>({0, 1, 2, all, all - 1, top, top - 1, top + 1, width, width - 1}) & all;
  }
  const uint64_t sign = type.format.has_sign && random.chance(0.5) ? top : 0;
  if (random.chance(0.5)) {
    constexpr double kValues[] = {0, 0, 1, 0.5, 1.5, 2.5, 128, 256, 0x1p31, 0x1p32, 0x1p63, 0x1p64, INFINITY, NAN};
    const double value = random.one_of(kValues);
    return encode_float(element, sign != 0 ? -value : value);
  }
  // The least and greatest subnormals, and the least and greatest normal numbers.
  const uint64_t least_normal = uint64_t{1} << type.format.mantissa_bits;
  const uint64_t greatest = type.format.specials == Specials::Ieee ? top - 1 - least_normal : top - 2;
  return sign | random.one_of<uint64_t>({1, least_normal - 1, least_normal, greatest});
}

// The encoding of a value of moderate size, or now and then of any integer.
inline uint64_t ordinary_bits(Random& random, ElementType element) {
  if (is(element, kFloat)) {
    const double value = random.chance(0.25) ? static_cast<double>(random.between(-4, 4)) : random.uniform(-4, 4);
    return encode_float(element, info(element).format.has_sign ? value : std::fabs(value) + 0.125);
  }
  const uint64_t value = random.chance(0.25) ? random.bits() : random.between(is(element, kSigned) ? -8 : 0, 9);
  return value & mask_of(bit_width(element));
}

// `bits(element)` makes each part of each element.
template <typename Bits>
Literal generate_literal(const Type& type, Bits bits) {
  Literal literal(type);
  if (type.element == ElementType::Token) return literal;
  const ElementType part_type = real_type(type.element);
  const int parts = is(type.element, kComplex) ? 2 : 1;
  for (int64_t i = 0, size = type.size(); i < size; ++i) {
    for (int part = 0; part < parts; ++part) literal.set_bits(i, bits(part_type), part);
  }
  return literal;
}

// About `edges` of its values are NaNs, infinities, signed zeros, subnormals, limits and the like.
inline Literal random_literal(Random& random, const Type& type, double edges = 0.2) {
  return generate_literal(type, [&](ElementType element) {
    return random.chance(edges) ? edge_bits(random, element) : ordinary_bits(random, element);
  });
}

// Whole numbers from `low` to `high`. Small ones have sums and products that are exact in any order.
inline Literal random_integers(Random& random, const Type& type, int64_t low, int64_t high) {
  return generate_literal(type, [&](ElementType element) {
    const int64_t value = random.between(low, high);
    return is(element, kFloat) ? encode_float(element, static_cast<double>(value))
                               : value & mask_of(bit_width(element));
  });
}

}  // namespace rabbet::testing
