// Arithmetic on floats, and conversions. Only what IEEE 754 defines is known here: ptxas may fuse an addition or a
// multiplication that names no rounding, so those are refused, and so are .approx and .ftz.

#include <cmath>

#include "decode.h"

namespace stand_in::ptx {
namespace {

using Bits = uint64_t;

template <typename Float>
Float from_bits(Bits x) {
  if constexpr (sizeof(Float) == 4) {
    return std::bit_cast<float>(static_cast<uint32_t>(x));
  } else {
    return std::bit_cast<double>(x);
  }
}

// In single precision a NaN keeps neither its sign nor its payload.
Bits to_bits(float x) { return std::isnan(x) ? 0x7FFFFFFF : std::bit_cast<uint32_t>(x); }
Bits to_bits(double x) { return std::bit_cast<uint64_t>(x); }

double from_half(Bits x) {
  const int exponent = static_cast<int>(x >> 10 & 31), mantissa = static_cast<int>(x & 1023);
  const double size = exponent == 31  ? (mantissa == 0 ? INFINITY : NAN)
                      : exponent == 0 ? std::ldexp(mantissa, -24)
                                      : std::ldexp(1024 + mantissa, exponent - 25);
  return x & 0x8000 ? -size : size;
}

Bits to_half(double x) {
  if (std::isnan(x)) return 0x7FFF;
  const double size = std::min(std::abs(x), 65536.0);
  const int exponent = std::max(std::ilogb(std::max(size, 0x1p-30)), -14);
  // A mantissa that rounds up to 2048 carries into the exponent, as it should.
  const auto mantissa = static_cast<Bits>(std::nearbyint(std::ldexp(size, 10 - exponent)));
  return (std::signbit(x) ? 0x8000 : 0) + (static_cast<Bits>(exponent + 14) << 10) + mantissa;
}

double read_float(Type type, Bits x) {
  return type.bits == 64 ? from_bits<double>(x) : type.bits == 32 ? from_bits<float>(x) : from_half(x);
}

Bits write_float(Type type, double x) {
  return type.bits == 64 ? to_bits(x) : type.bits == 32 ? to_bits(static_cast<float>(x)) : to_half(x);
}

// In the order of "rni", "rzi", "rmi" and "rpi".
double to_whole(int rounding, double x) {
  return rounding == 0   ? std::nearbyint(x)
         : rounding == 1 ? std::trunc(x)
         : rounding == 2 ? std::floor(x)
                         : std::ceil(x);
}

Bits to_integer(Type type, double whole) {
  if (std::isnan(whole)) return type.bits == 64 ? Bits{1} << 63 : 0;
  const int bits = type.bits - (type.is_signed() ? 1 : 0);
  const double limit = std::ldexp(1.0, bits);
  if (whole >= limit) return ~Bits{0} >> (64 - bits);
  return type.is_signed() ? static_cast<int64_t>(std::max(whole, -limit)) : static_cast<Bits>(std::max(whole, 0.0));
}

template <typename Float>
Bits from_integer(Type type, Bits x) {
  return to_bits(type.is_signed() ? static_cast<Float>(type.sign_extended(x))
                                  : static_cast<Float>(type.zero_extended(x)));
}

// A comparison is the set of relations for which it holds.
constexpr int kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8;

template <typename Float>
int relation_of(Float a, Float b) {
  return a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
}

// A NaN gives way to a number, and -0 is less than +0.
template <typename Float>
Float extremum(bool is_maximum, Float a, Float b) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) ? b : a;
  return (a == b ? std::signbit(a) : a < b) == is_maximum ? b : a;
}

template <typename Float>
bool decode_arithmetic(Mnemonic& mnemonic, Instruction& it) {
  static constexpr auto kOf = from_bits<Float>;
  const auto is = [&](std::string_view opcode) { return mnemonic.is(opcode); };
  if (is("neg")) return means(it, 1, [](Form, Bits a) { return to_bits(-kOf(a)); });
  if (is("abs")) return means(it, 1, [](Form, Bits a) { return to_bits(std::abs(kOf(a))); });
  if (is("min")) return means(it, 2, [](Form, Bits a, Bits b) { return to_bits(extremum(false, kOf(a), kOf(b))); });
  if (is("max")) return means(it, 2, [](Form, Bits a, Bits b) { return to_bits(extremum(true, kOf(a), kOf(b))); });
  if (is("setp")) {
    it.mode = 1 + mnemonic.take_one_of(
                      {"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
    return it.mode > 0 &&
           means(it, 2, [](Form f, Bits a, Bits b) { return (relation_of(kOf(a), kOf(b)) & f.mode) != 0; });
  }
  if (!mnemonic.take("rn")) return false;
  if (is("add")) return means(it, 2, [](Form, Bits a, Bits b) { return to_bits(kOf(a) + kOf(b)); });
  if (is("sub")) return means(it, 2, [](Form, Bits a, Bits b) { return to_bits(kOf(a) - kOf(b)); });
  if (is("mul")) return means(it, 2, [](Form, Bits a, Bits b) { return to_bits(kOf(a) * kOf(b)); });
  if (is("div")) return means(it, 2, [](Form, Bits a, Bits b) { return to_bits(kOf(a) / kOf(b)); });
  if (is("rcp")) return means(it, 1, [](Form, Bits a) { return to_bits(1 / kOf(a)); });
  if (is("sqrt")) return means(it, 1, [](Form, Bits a) { return to_bits(std::sqrt(kOf(a))); });
  return is("fma") &&
         means(it, 3, [](Form, Bits a, Bits b, Bits c) { return to_bits(std::fma(kOf(a), kOf(b), kOf(c))); });
}

}  // namespace

bool decode_float(Mnemonic& mnemonic, Instruction& it) {
  // LLVM narrows the ops that only touch the sign.
  if (it.type.bits == 16 && mnemonic.is("neg")) return means(it, 1, [](Form, Bits a) { return a ^ 0x8000; });
  if (it.type.bits == 16 && mnemonic.is("abs")) return means(it, 1, [](Form, Bits a) { return a & 0x7FFF; });
  if (it.type.bits == 32) return decode_arithmetic<float>(mnemonic, it);
  return it.type.bits == 64 && decode_arithmetic<double>(mnemonic, it);
}

bool decode_conversion(Mnemonic& mnemonic, Instruction& it) {
  it.source = mnemonic.take_type();
  if (it.source.bits == 0) return false;
  if (!it.source.is_float()) {
    if (!it.type.is_float()) return means(it, 1, [](Form f, Bits a) { return f.type.extended(f.source.extended(a)); });
    if (!mnemonic.take("rn") || it.type.bits == 16) return false;
    return it.type.bits == 32 ? means(it, 1, [](Form f, Bits a) { return from_integer<float>(f.source, a); })
                              : means(it, 1, [](Form f, Bits a) { return from_integer<double>(f.source, a); });
  }
  it.mode = mnemonic.take_one_of({"rni", "rzi", "rmi", "rpi"});
  if (it.mode < 0) {
    return it.type.is_float() && (it.type.bits >= it.source.bits || mnemonic.take("rn")) &&
           means(it, 1, [](Form f, Bits a) { return write_float(f.type, read_float(f.source, a)); });
  }
  return it.type.is_float()
             ? means(it, 1,
                     [](Form f, Bits a) { return write_float(f.type, to_whole(f.mode, read_float(f.source, a))); })
             : means(it, 1,
                     [](Form f, Bits a) { return to_integer(f.type, to_whole(f.mode, read_float(f.source, a))); });
}

}  // namespace stand_in::ptx
