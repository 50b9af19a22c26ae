#pragma once

#include <bit>
#include <complex>
#include <cstdint>

#include "ir/graph.h"

// Single elements, and what elementwise ops make of them.

namespace rabbet::eval {

// An element's encoding, with zeros above its width. Only a complex number has an imaginary part.
struct Scalar {
  uint64_t real = 0;
  uint64_t imag = 0;
};

// Approximate ops, such as exp, are computed in these types and rounded once.
using WideReal = long double;
using WideComplex = std::complex<WideReal>;

inline bool is_complex(ElementType type) { return type == ElementType::C64 || type == ElementType::C128; }
inline uint64_t low_bits(int count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }
inline int64_t sign_extend(uint64_t bits, int width) {
  return static_cast<int64_t>(bits << (64 - width)) >> (64 - width);
}

// For a float, or one part of a complex number.
inline double decode(ElementType type, uint64_t bits) {
  if (type == ElementType::F64 || type == ElementType::C128) return std::bit_cast<double>(bits);
  if (type == ElementType::F32 || type == ElementType::C64) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return decode_float(type, bits);
}
inline uint64_t encode(ElementType type, double value) {
  if (type == ElementType::F64 || type == ElementType::C128) return std::bit_cast<uint64_t>(value);
  if (type == ElementType::F32 || type == ElementType::C64) return std::bit_cast<uint32_t>(static_cast<float>(value));
  return encode_float(type, value);
}

// For floats and complex numbers. A float drops the imaginary part.
inline WideComplex widen(ElementType type, Scalar x) {
  return {decode(type, x.real), is_complex(type) ? decode(type, x.imag) : 0.0};
}
inline Scalar narrow(ElementType type, WideComplex value) {
  const uint64_t real = encode(type, static_cast<double>(value.real()));
  if (!is_complex(type)) return {real};
  return {real, encode(type, static_cast<double>(value.imag()))};
}

// The ops without attributes, by family. Unary ops ignore `y`, and a pred is an integer of one bit.
uint64_t integer_op(Op op, const ElementInfo& type, uint64_t x, uint64_t y);
uint64_t float_op(Op op, const ElementInfo& type, uint64_t x, uint64_t y);
Scalar complex_op(Op op, const ElementInfo& type, Scalar x, Scalar y);

uint64_t multiply_add(const ElementInfo& type, uint64_t x, uint64_t y, uint64_t z);
uint64_t reduce_precision(PrecisionAttrs attrs, const ElementInfo& type, uint64_t x);
Scalar convert(const ElementInfo& from, const ElementInfo& to, Scalar x);
bool compare(CompareAttrs attrs, const ElementInfo& type, Scalar x, Scalar y);

// An elementwise node, as a function of elements.
class ScalarOp {
 public:
  explicit ScalarOp(const Node& node);
  Scalar operator()(Scalar x, Scalar y, Scalar z) const;

 private:
  Scalar arithmetic(Op op, Scalar x, Scalar y) const;

  const Node* node_;
  const ElementInfo* operand_;
  const ElementInfo* result_;
};

}  // namespace rabbet::eval
