#include "kernel/scalar/element.h"

#include <algorithm>

#include "kernel/scalar/assists.h"
#include "kernel/scalar/complex.h"
#include "kernel/scalar/encoding.h"
#include "kernel/scalar/exponential.h"
#include "kernel/scalar/floats.h"
#include "kernel/scalar/integer.h"
#include "kernel/scalar/logarithm.h"
#include "kernel/scalar/power.h"
#include "kernel/scalar/trigonometric.h"

namespace rabbet::kernel {
namespace {

using enum ElementType;

Val wide_float_op(Op op, Val x, Val y) {
  switch (op) {
    case Op::Abs: return abs(x);
    case Op::Add: return x + y;
    case Op::Atan2: return atan2(x, y);
    case Op::Cbrt: return cbrt(x);
    case Op::Ceil: return apply(Opcode::Ceil, x);
    case Op::Cos: return cos(without_subnormals(x));
    case Op::Divide: return divide(x, y);
    case Op::Erf: return erf(x);
    case Op::Exp: return exp(without_subnormals(x));
    case Op::Expm1: return pass_subnormals(expm1, x);
    case Op::Floor: return apply(Opcode::Floor, x);
    case Op::Log: return log(x);
    case Op::Log1p: return pass_subnormals(log1p, x);
    case Op::Logistic: return logistic(without_subnormals(x));
    case Op::Maximum: return float_maximum(x, y);
    case Op::Minimum: return float_minimum(x, y);
    case Op::Multiply: return multiply(x, y);
    case Op::Negate: return -x;
    case Op::Power: return pow(x, y);
    case Op::Remainder: return fmod(x, y);
    case Op::RoundAway: return round_away(x);
    case Op::RoundEven: return apply(Opcode::RoundEven, x);
    case Op::Rsqrt: return rsqrt(x);
    case Op::Sign: return float_sign(x);
    case Op::Sin: return pass_subnormals(sin, x);
    case Op::Sqrt: return square_root(x);
    case Op::Subtract: return x - y;
    case Op::Tan: return pass_subnormals(tan, x);
    case Op::Tanh: return pass_subnormals(tanh, x);
    default: throw bug("{} has no meaning for floats", op);
  }
}

Val float_op(Op op, ElementType type, Val x, Val y) {
  const FloatFormat& format = info(type).format;
  if (is_narrow_float(type) && format.has_sign && format.specials != Specials::NanNegativeZero) {
    const int sign = 1 << (bit_width(type) - 1);
    if (op == Op::Abs) return x & (sign - 1);
    if (op == Op::Negate) return x ^ sign;
  }
  const Val result = wide_float_op(op, decode(type, x), y ? decode(type, y) : y);
  if (type == BF16 && (op == Op::Add || op == Op::Subtract || op == Op::Multiply || op == Op::Divide))
    return encode_arithmetic_result(type, result);
  // A NaN becomes zero in a format that has none. Otherwise its sign would show, and processors differ in that sign.
  return encode(type, format.specials == Specials::None ? select(is_nan(result), 0, result) : result);
}

Element complex_op(Op op, ElementType type, Element x, Element y) {
  switch (op) {
    case Op::Abs: return {modulus(x)};
    case Op::Add: return x + y;
    case Op::Divide: return x / y;
    case Op::Maximum: return select(lower_compare({Comparison::Ge}, type, x, y), x, y);
    case Op::Minimum: return select(lower_compare({Comparison::Le}, type, x, y), x, y);
    case Op::Multiply: return x * y;
    case Op::Negate: return -x;
    case Op::Subtract: return x - y;
    default: return complex_function(op, x, y);
  }
}

// `op` is an op without attributes. `y` is null if it is unary.
Element arithmetic(Op op, ElementType type, Element x, Element y) {
  if (is(type, kComplex)) return complex_op(op, type, x, y);
  return {is(type, kFloat) ? float_op(op, type, x.real, y.real) : integer_op(op, type, x.real, y.real)};
}

Val compare(Comparison direction, bool is_unsigned, Val a, Val b) {
  switch (direction) {
    case Comparison::Eq: return eq(a, b);
    case Comparison::Ne: return ne(a, b);
    case Comparison::Ge: return compare(Comparison::Le, is_unsigned, b, a);
    case Comparison::Gt: return compare(Comparison::Lt, is_unsigned, b, a);
    case Comparison::Le: return a.scalar() == Scalar::I1 ? ~a | b : is_unsigned ? ule(a, b) : a <= b;
    case Comparison::Lt: return a.scalar() == Scalar::I1 ? ~a & b : is_unsigned ? ult(a, b) : a < b;
  }
  throw bug("unknown comparison");
}

Element lower_bitcast(Element x, ElementType from, ElementType to) {
  if (from == to) return x;
  return {from_memory(to, bitcast(to_memory(from, x.real), memory_scalar(to)))};
}

template <typename Fuse>
Element multiply_add_by(Fuse fuse, ElementType type, Element a, Element b, Element sum) {
  if (is(type, kComplex)) {
    return {fuse(-a.imag, b.imag, fuse(a.real, b.real, sum.real)),
            fuse(a.imag, b.real, fuse(a.real, b.imag, sum.imag))};
  }
  if (is(type, kFloat)) return {encode(type, fuse(decode(type, a.real), decode(type, b.real), decode(type, sum.real)))};
  return arithmetic(Op::Add, type, sum, arithmetic(Op::Multiply, type, a, b));
}

}  // namespace

Scalar register_scalar(ElementType type) { return type == Pred ? Scalar::I1 : memory_scalar(type); }

Scalar memory_scalar(ElementType type) {
  if (real_type(type) == F32) return Scalar::F32;
  if (real_type(type) == F64) return Scalar::F64;
  return integer_scalar(std::max(bit_width(type), 8));
}

Val from_memory(ElementType type, Val loaded) {
  if (type == Pred) return loaded.builder().resize(loaded, Scalar::I1, false);
  return bit_width(type) < 8 ? wrap(type, loaded) : loaded;
}

Val to_memory(ElementType type, Val part) {
  if (type == Pred) return part.builder().resize(part, Scalar::I8, false);
  return is(type, kSigned) ? low_bits(type, part) : part;
}

Element constant_element(Builder& builder, const Literal& literal, int64_t index) {
  const ElementType type = literal.type().element;
  const auto part = [&](int i) { return from_memory(type, builder.bits(memory_scalar(type), literal.bits(index, i))); };
  return {part(0), is(type, kComplex) ? part(1) : Val()};
}

Element lower_elementwise(const Node& node, std::span<const Element> operands) {
  const ElementType type = node.operand(0).element();
  const Element x = operands[0];
  switch (node.op) {
    case Op::Bitcast: return lower_bitcast(x, type, node.type().element);
    case Op::Clamp: return arithmetic(Op::Minimum, type, arithmetic(Op::Maximum, type, operands[1], x), operands[2]);
    case Op::Compare: return {lower_compare(node.attrs<CompareAttrs>(), type, x, operands[1])};
    case Op::Convert: return lower_convert(x, type, node.type().element);
    case Op::Fma: return multiply_add_by(&fused_multiply_add, type, x, operands[1], operands[2]);
    case Op::Imag: return {x.imag ? x.imag : encode(type, x.real.builder().real(Scalar::F32, 0))};
    case Op::IsFinite: return {is_finite(decode(type, x.real))};
    case Op::Real: return {x.real};
    case Op::ReducePrecision: return {reduce_precision(node.attrs<PrecisionAttrs>(), type, x.real)};
    case Op::Select: return select(x.real, operands[1], operands[2]);
    default:
      return operands.size() == 1 ? arithmetic(node.op, type, x, {}) : lower_binary(node.op, type, x, operands[1]);
  }
}

Element lower_binary(Op op, ElementType type, Element a, Element b) {
  return op == Op::Complex ? Element{a.real, b.real} : arithmetic(op, type, a, b);
}

Val lower_compare(CompareAttrs attrs, ElementType type, Element a, Element b) {
  const auto key = [&](Val x) {
    return attrs.total_order && is(type, kFloat) ? total_order_key(type, x) : decode(type, x);
  };
  const Val real = compare(attrs.direction, is(type, kUnsigned), key(a.real), key(b.real));
  if (!is(type, kComplex)) return real;
  return select(eq(a.real, b.real), compare(attrs.direction, false, a.imag, b.imag), real);
}

Element select(Val condition, Element on_true, Element on_false) {
  return {select(condition, on_true.real, on_false.real),
          on_true.imag ? select(condition, on_true.imag, on_false.imag) : Val()};
}

Element multiply_add(ElementType type, Element a, Element b, Element sum, bool may_take_assists) {
  const auto fuse = [&](Val x, Val y, Val z) {
    if (!may_take_assists && x.builder().program().avoids_assists) return fused_multiply_add(x, y, z);
    return x.builder().apply(Opcode::Fma, x, y, z, kInProduct);
  };
  return multiply_add_by(fuse, type, a, b, sum);
}

}  // namespace rabbet::kernel
