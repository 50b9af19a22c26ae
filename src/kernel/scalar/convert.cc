#include <algorithm>

#include "kernel/scalar/element.h"
#include "kernel/scalar/encoding.h"
#include "kernel/scalar/floats.h"
#include "kernel/scalar/integer.h"

namespace rabbet::kernel {
namespace {

using enum ElementType;

// Saturates, and takes a NaN to zero.
Val float_to_integer(Val x, ElementType to) {
  Builder& builder = x.builder();
  const bool is_signed = is(to, kSigned);
  const int value_bits = bit_width(to) - (is_signed ? 1 : 0);
  const double limit = two_to(value_bits);
  const Val floored = is_signed ? select(is_nan(x), 0, max(x, -limit)) : max(x, 0);
  const Scalar scalar = std::max(register_scalar(to), Scalar::I32);
  const Opcode opcode = value_bits < bit_width(scalar) ? Opcode::FloatToSigned : Opcode::FloatToUnsigned;
  if (value_bits <= layout_of(x).mantissa_bits) {
    return builder.resize(builder.cast(opcode, min(floored, limit - 1), scalar), register_scalar(to), is_signed);
  }
  // The type's largest integer is not exactly a float, so it is selected after the conversion.
  return select(x >= limit, builder.bits(scalar, ~uint64_t{0} >> (64 - value_bits)),
                builder.cast(opcode, floored, scalar));
}

// Folds the low bits that a float of the same width cannot hold into one sticky bit, to avoid double rounding.
Val round_to_odd(Val x, bool is_signed) {
  const FloatLayout layout = layout_of(x);
  const int digits = layout.mantissa_bits + 1;
  const int64_t low = (int64_t{1} << (layout.width - digits)) - 1;
  const Val is_exact = ult(is_signed ? abs(x) : x, int64_t{1} << digits);
  return select(is_exact, x, (x | ((x & low) + low)) & ~low);
}

Val integer_to_float(Val x, ElementType from, ElementType to) {
  Builder& builder = x.builder();
  if (from == Pred) {
    return select(x, encode(to, builder.real(Scalar::F32, 1)), encode(to, builder.real(Scalar::F32, 0)));
  }
  const bool is_signed = is(from, kSigned);
  const bool is_short = bit_width(from) < 32;
  const Opcode opcode = is_signed || is_short ? Opcode::SignedToFloat : Opcode::UnsignedToFloat;
  if (is_short) x = builder.resize(x, Scalar::I32, is_signed);
  if (!is_narrow_float(to)) return builder.cast(opcode, x, register_scalar(to));
  // In formats of less range than F32, every integer that F32 has to round overflows.
  if (is_short || info(to).format.exponent_bits < 8) return encode(to, builder.cast(opcode, x, Scalar::F32));
  return encode(to, builder.cast(opcode, round_to_odd(x, is_signed), layout_of(x).real));
}

Val convert_real(Val x, ElementType from, ElementType to) {
  if (from == to) return x;
  if (to == Pred) return ne(decode(from, x), 0);
  if (is(from, kFloat)) return is(to, kFloat) ? encode(to, decode(from, x)) : float_to_integer(decode(from, x), to);
  if (is(to, kFloat)) return integer_to_float(x, from, to);
  return wrap(to, x.builder().resize(x, register_scalar(to), is(from, kSigned)));
}

}  // namespace

Element lower_convert(Element x, ElementType from, ElementType to) {
  const Val real = convert_real(x.real, real_type(from), real_type(to));
  if (!is(to, kComplex)) return {real};
  return {real, is(from, kComplex) ? convert_real(x.imag, real_type(from), real_type(to)) : like(real, 0)};
}

}  // namespace rabbet::kernel
