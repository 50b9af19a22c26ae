#include "kernel/scalar/encoding.h"

#include <bit>
#include <cmath>

#include "kernel/scalar/element.h"
#include "kernel/scalar/floats.h"

namespace rabbet::kernel {
namespace {

using enum ElementType;

int64_t ones(int count) { return static_cast<int64_t>((uint64_t{1} << count) - 1); }
int magnitude_bits(const FloatFormat& format) { return format.exponent_bits + format.mantissa_bits; }
int64_t magnitude_mask(const FloatFormat& format) { return ones(magnitude_bits(format)); }
int64_t sign_mask(const FloatFormat& format) { return int64_t{1} << magnitude_bits(format); }
int64_t exponent_mask(const FloatFormat& format) { return ones(format.exponent_bits) << format.mantissa_bits; }

Val zero_extend(Val x, Scalar to) { return x.builder().resize(x, to, false); }
Val as_integer(Val x) { return is_float(x.scalar()) ? to_bits(x) : x; }

// Clearing the `dropped` low bits of the result rounds `bits` to nearest even.
Val add_rounding(Val bits, int dropped) { return bits + (lshr(bits, dropped) & 1) + ones(dropped - 1); }

// F8E8M0FNU is an exponent field alone.
Val decode_exponent(Val code) { return select(eq(code, 255), kNan, from_bits(max(code << 23, 1 << 22))); }

Val encode_exponent(Val x) {
  const Val field = lshr(to_bits(resize_float(x, Scalar::F64)) + (int64_t{1} << 51), 52);
  return select(x > 0, min(max(field - (1023 - 127), 0), 255), 255);
}

Val decode_small(const FloatFormat& format, Val bits) {
  const FloatLayout single = layout_of(bits);
  const Val code = bits & magnitude_mask(format);
  const Val normal = from_bits((code << (single.mantissa_bits - format.mantissa_bits)) +
                               ((single.bias - format.bias) << single.mantissa_bits));
  const Val subnormal =
      bits.builder().cast(Opcode::SignedToFloat, code, Scalar::F32) * two_to(1 - format.bias - format.mantissa_bits);
  Val magnitude = select(code <= ones(format.mantissa_bits), subnormal, normal);
  switch (format.specials) {
    case Specials::Ieee:
      magnitude = select(code < exponent_mask(format), magnitude,
                         choose(eq(code, exponent_mask(format)), normal, kInfinity, kNan));
      break;
    case Specials::NanAllOnes: magnitude = select(eq(code, magnitude_mask(format)), kNan, magnitude); break;
    case Specials::NanNegativeZero: magnitude = select(eq(bits, sign_mask(format)), kNan, magnitude); break;
    case Specials::None: break;
  }
  return times_sign(magnitude, from_bits(bits << (single.width - 1 - magnitude_bits(format))));
}

// The encoding of |x|, as if the format's exponent had no upper limit.
Val round_magnitude(const FloatFormat& format, Val x) {
  const FloatLayout layout = layout_of(x);
  const int dropped = layout.mantissa_bits - format.mantissa_bits;
  const Val normal = lshr(add_rounding(to_bits(abs(x)), dropped), dropped) -
                     (int64_t{layout.bias - format.bias} << format.mantissa_bits);
  // The last place of this sum is worth the format's least subnormal.
  const Val rounder = like(x, two_to(1 - format.bias + dropped));
  return select(abs(x) < two_to(1 - format.bias), to_bits(abs(x) + rounder) - to_bits(rounder), normal);
}

Val encode_small(const FloatFormat& format, Val x) {
  const Val code = round_magnitude(format, x);
  const Val sign = lshr(sign_bit(x), layout_of(x).width - 1 - magnitude_bits(format));
  const int64_t infinity = exponent_mask(format);
  switch (format.specials) {
    case Specials::Ieee:
      return sign | select(is_nan(x), infinity | (1 << (format.mantissa_bits - 1)), min(code, infinity));
    case Specials::NanAllOnes: return sign | min(code, magnitude_mask(format));
    case Specials::NanNegativeZero: return select(eq(code, 0), 0, sign | min(code, sign_mask(format)));
    case Specials::None: break;
  }
  return select(is_nan(x), sign ^ sign_mask(format), sign | min(code, magnitude_mask(format)));
}

using Bounds = std::optional<std::pair<double, double>>;

// The least and the greatest value of an integer that is an extended byte, or a field of one.
Bounds range_of_byte(const Instruction& x) {
  if (x.opcode == Opcode::And || x.opcode == Opcode::LShr) {
    const Bounds range = range_of_byte(*x.operands[0]);
    return range && range->first == 0 ? range : std::nullopt;
  }
  const auto shifts_down_to_byte = [&] {
    return x.operands[1]->opcode == Opcode::Constant && x.operands[1]->immediate >= bit_width(x.kind.scalar) - 8;
  };
  if (x.opcode == Opcode::AShr && shifts_down_to_byte()) return std::pair(-128.0, 127.0);
  const bool is_extended = x.opcode == Opcode::SignExtend || x.opcode == Opcode::ZeroExtend;
  if (!is_extended || x.operands[0]->kind.scalar != Scalar::I8) return std::nullopt;
  return x.opcode == Opcode::SignExtend ? std::pair(-128.0, 127.0) : std::pair(0.0, 255.0);
}

// The least and the greatest value of an f32 that is a byte plus some whole constants, as a quantised weight is.
Bounds range_of_whole(const Instruction& x) {
  if (x.opcode == Opcode::SignedToFloat) return range_of_byte(*x.operands[0]);
  if (x.opcode != Opcode::Add || x.operands[1]->opcode != Opcode::Constant) return std::nullopt;
  const double step = std::bit_cast<float>(static_cast<uint32_t>(x.operands[1]->immediate));
  const auto range = step == std::trunc(step) && std::abs(step) <= 256 ? range_of_whole(*x.operands[0]) : std::nullopt;
  return range ? std::optional(std::pair(range->first + step, range->second + step)) : std::nullopt;
}

bool is_exactly_bf16(const Instruction& x) {
  const auto range = x.kind.scalar == Scalar::F32 ? range_of_whole(x) : std::nullopt;
  return range && range->first >= -256 && range->second <= 256;
}

// The f32 whose upper half `x` is, if its lower half is known to be zero.
Val unrounded_source(Val x) {
  Instruction* source = x.get();
  for (const Opcode opcode : {Opcode::Truncate, Opcode::LShr, Opcode::Bitcast}) {
    if (source->opcode != opcode) return {};
    if (opcode == Opcode::LShr && Val(&x.builder(), source->operands[1]).as_integer() != 16) return {};
    source = source->operands[0];
  }
  return is_exactly_bf16(*source) ? Val(&x.builder(), source) : Val();
}

Val encode_in_low_bits(ElementType type, Val x) {
  if (type == BF16 && is_exactly_bf16(*x.get())) return lshr(to_bits(x), 16);
  if (type == F16 && is_f32(x)) return bitcast(resize_float(x, Scalar::F16), Scalar::I16);
  // Rounding could carry a NaN's payload into an infinity or the sign, so a NaN is only made quiet.
  if (type == BF16 && is_f32(x)) return lshr(select(is_nan(x), to_bits(x) | 1 << 22, add_rounding(to_bits(x), 16)), 16);
  return type == F8E8M0FNU ? encode_exponent(x) : encode_small(info(type).format, x);
}

Val reduce_ieee_precision(PrecisionAttrs attrs, const FloatFormat& format, Val bits) {
  const int dropped = format.mantissa_bits - attrs.mantissa_bits;
  const int64_t infinity = exponent_mask(format);
  Val rounded = dropped > 0 ? add_rounding(bits, dropped) & ~ones(dropped) : bits;
  if (attrs.exponent_bits < format.exponent_bits) {
    const int64_t bias = ones(attrs.exponent_bits - 1);
    const Val field = lshr(rounded & infinity, format.mantissa_bits);
    const Val sign = bits & sign_mask(format);
    rounded = select(field > format.bias + bias, sign | infinity, select(field <= format.bias - bias, sign, rounded));
  }
  return select((bits & magnitude_mask(format)) > infinity, attrs.mantissa_bits > 0 ? bits : like(bits, infinity),
                rounded);
}

}  // namespace

Val decode(ElementType type, Val x) {
  if (!is_narrow_float(type)) return x;
  if (type == F16) return resize_float(bitcast(x, Scalar::F16), Scalar::F32);
  if (const Val source = type == BF16 ? unrounded_source(x) : Val()) return source;
  const Val bits = zero_extend(x, Scalar::I32);
  if (type == BF16) return from_bits(bits << 16);
  return type == F8E8M0FNU ? decode_exponent(bits) : decode_small(info(type).format, bits);
}

Val encode(ElementType type, Val x) {
  if (!is_narrow_float(type)) return resize_float(x, register_scalar(type));
  return zero_extend(encode_in_low_bits(type, x), register_scalar(type));
}

// Rounds to bf16 with no test for a NaN. On a CPU, a NaN from such arithmetic is an operand's or the default one. Its
// lower half is zero, so rounding leaves it alone.
Val encode_arithmetic_result(ElementType type, Val x) {
  if (type != BF16 || !x.builder().program().keeps_nan_payloads || is_exactly_bf16(*x.get())) return encode(type, x);
  return zero_extend(lshr(add_rounding(to_bits(x), 16), 16), Scalar::I16);
}

Val total_order_key(ElementType type, Val x) {
  const FloatFormat& format = info(type).format;
  const Val bits = as_integer(x);
  const int width = bit_width(bits.scalar());
  const int64_t lowest = ~ones(width - 1);
  if (!format.has_sign) return bits ^ lowest;
  const Val aligned = bits << (width - bit_width(type));
  const Val sign = ashr(aligned, width - 1);
  const Val key = aligned ^ (sign & ~lowest);
  // The negative numbers move up into the place of -0, which leaves the lowest key for the NaN.
  return format.specials == Specials::NanNegativeZero ? select(eq(bits, lowest), lowest, key - sign) : key;
}

Val reduce_precision(PrecisionAttrs attrs, ElementType type, Val x) {
  const FloatFormat& format = info(type).format;
  if (format.specials != Specials::Ieee) return encode(type, reduce_precision(attrs, F32, decode(type, x)));
  return bitcast(reduce_ieee_precision(attrs, format, as_integer(x)), x.scalar());
}

}  // namespace rabbet::kernel
