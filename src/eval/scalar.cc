#include "eval/scalar.h"

#include <compare>

#include "ir/comparison.h"

namespace rabbet::eval {
namespace {

// An integer that orders floats as IEEE 754's totalOrder does.
int64_t total_order_key(const ElementInfo& type, uint64_t bits) {
  if (!type.format.has_sign) return static_cast<int64_t>(bits);
  const auto magnitude = static_cast<int64_t>(bits & low_bits(type.bits - 1));
  if (sign_extend(bits, type.bits) >= 0) return magnitude;
  const bool is_negative_nan = magnitude == 0 && type.format.specials == Specials::NanNegativeZero;
  return is_negative_nan ? INT64_MIN : -magnitude - 1;
}

std::partial_ordering order(const ElementInfo& type, bool total, Scalar x, Scalar y) {
  switch (type.family) {
    case kSigned: return sign_extend(x.real, type.bits) <=> sign_extend(y.real, type.bits);
    case kFloat:
      if (total) return total_order_key(type, x.real) <=> total_order_key(type, y.real);
      return decode(type.type, x.real) <=> decode(type.type, y.real);
    case kComplex: {
      const std::partial_ordering real = decode(type.type, x.real) <=> decode(type.type, y.real);
      return std::is_eq(real) ? decode(type.type, x.imag) <=> decode(type.type, y.imag) : real;
    }
    default: return x.real <=> y.real;
  }
}

// Keeps 53 bits and sets the last if any lower one was set, so that rounding again is as good as rounding once.
double round_to_odd(uint64_t magnitude) {
  const int dropped = static_cast<int>(std::bit_width(magnitude >> 53));
  const uint64_t rest = magnitude & low_bits(dropped);
  return static_cast<double>((magnitude - rest) | (rest != 0 ? uint64_t{1} << dropped : 0));
}

uint64_t integer_to_float(const ElementInfo& from, ElementType to, uint64_t bits) {
  const bool negative = from.family == kSigned && sign_extend(bits, from.bits) < 0;
  const uint64_t magnitude = negative ? -bits & low_bits(from.bits) : bits;
  const bool to_double = to == ElementType::F64 || to == ElementType::C128;
  const double value = to_double ? static_cast<double>(magnitude) : round_to_odd(magnitude);
  return encode(to, negative ? -value : value);
}

uint64_t float_to_integer(double value, const ElementInfo& to) {
  if (std::isnan(value)) return 0;
  const bool is_signed = to.family == kSigned;
  const int value_bits = is_signed ? to.bits - 1 : to.bits;
  const double limit = std::ldexp(1.0, value_bits);
  if (value >= limit) return low_bits(value_bits);
  if (!is_signed) return value <= 0 ? 0 : static_cast<uint64_t>(value);
  return static_cast<uint64_t>(static_cast<int64_t>(std::max(value, -limit))) & low_bits(to.bits);
}

}  // namespace

bool compare(CompareAttrs attrs, const ElementInfo& type, Scalar x, Scalar y) {
  return holds(attrs.direction, order(type, attrs.total_order, x, y));
}

Scalar convert(const ElementInfo& from, const ElementInfo& to, Scalar x) {
  constexpr Families kInexact = kFloat | kComplex;
  if (from.type == to.type) return x;
  if ((from.family & kInexact) != 0) {
    const double real = decode(from.type, x.real);
    if (to.family == kPred) return {real != 0};
    if ((to.family & kInteger) != 0) return {float_to_integer(real, to)};
    const bool keeps_imag = from.family == kComplex && to.family == kComplex;
    return {encode(to.type, real), keeps_imag ? encode(to.type, decode(from.type, x.imag)) : 0};
  }
  if (to.family == kPred) return {x.real != 0};
  if ((to.family & kInexact) != 0) return {integer_to_float(from, to.type, x.real)};
  const uint64_t extended = from.family == kSigned ? sign_extend(x.real, from.bits) : x.real;
  return {extended & low_bits(to.bits)};
}

ScalarOp::ScalarOp(const Node& node)
    : node_(&node), operand_(&info(node.operand(0).element())), result_(&info(node.type().element)) {}

Scalar ScalarOp::operator()(Scalar x, Scalar y, Scalar z) const {
  switch (node_->op) {
    case Op::Compare: return {compare(node_->attrs<CompareAttrs>(), *operand_, x, y)};
    case Op::Select: return x.real != 0 ? y : z;
    case Op::Clamp: return arithmetic(Op::Minimum, arithmetic(Op::Maximum, y, x), z);
    case Op::Fma: return {multiply_add(*operand_, x.real, y.real, z.real)};
    case Op::Convert: return convert(*operand_, *result_, x);
    case Op::ReducePrecision: return {reduce_precision(node_->attrs<PrecisionAttrs>(), *operand_, x.real)};
    case Op::Complex: return {x.real, y.real};
    case Op::Real: return {x.real};
    case Op::Imag: return {operand_->family == kComplex ? x.imag : encode(result_->type, 0)};
    case Op::Bitcast:
      if (operand_->type == result_->type) return x;
      if (result_->type == ElementType::C64) return {x.real & low_bits(32), x.real >> 32};
      return {x.real | x.imag << 32};
    default: return arithmetic(node_->op, x, y);
  }
}

Scalar ScalarOp::arithmetic(Op op, Scalar x, Scalar y) const {
  if (operand_->family == kFloat) return {float_op(op, *operand_, x.real, y.real)};
  if (operand_->family == kComplex) return complex_op(op, *operand_, x, y);
  return {integer_op(op, *operand_, x.real, y.real)};
}

}  // namespace rabbet::eval
