#include <algorithm>

#include "eval/scalar.h"

// Integer ops. Where the specification leaves a result open, as for a division by zero, they give what XLA does.

namespace rabbet::eval {
namespace {

constexpr uint64_t kAllOnes = ~uint64_t{0};

uint64_t power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) result *= base;
  }
  return result;
}

uint64_t signed_op(Op op, int64_t x, int64_t y) {
  const uint64_t negated = -static_cast<uint64_t>(x);
  switch (op) {
    case Op::Abs: return x < 0 ? negated : x;
    case Op::Sign: return x < 0 ? kAllOnes : x != 0;
    case Op::Maximum: return std::max(x, y);
    case Op::Minimum: return std::min(x, y);
    case Op::Divide:
      if (y == 0) return kAllOnes;
      return y == -1 ? negated : x / y;
    case Op::Remainder:
      if (y == 0) return x;
      return y == -1 ? 0 : x % y;
    case Op::Power: return y < 0 && x != 1 && x != -1 ? 0 : power(x, y);
    default: throw bug("{} has no meaning for signed integers", op);
  }
}

uint64_t unsigned_op(Op op, uint64_t x, uint64_t y) {
  switch (op) {
    case Op::Abs: return x;
    case Op::Sign: return x != 0;
    case Op::Maximum: return std::max(x, y);
    case Op::Minimum: return std::min(x, y);
    case Op::Divide: return y == 0 ? kAllOnes : x / y;
    case Op::Remainder: return y == 0 ? x : x % y;
    case Op::Power: return power(x, y);
    default: throw bug("{} has no meaning for unsigned integers", op);
  }
}

uint64_t before_wrapping(Op op, const ElementInfo& type, uint64_t x, uint64_t y) {
  const uint64_t width = type.bits;
  switch (op) {
    case Op::Negate: return -x;
    case Op::Not: return type.family == kPred ? x ^ 1 : ~x;
    case Op::Clz: return width - std::bit_width(x);
    case Op::Popcnt: return std::popcount(x);
    case Op::Add: return type.family == kPred ? x | y : x + y;
    case Op::Subtract: return x - y;
    case Op::Multiply: return x * y;
    case Op::And: return x & y;
    case Op::Or: return x | y;
    case Op::Xor: return x ^ y;
    case Op::ShiftLeft: return y < width ? x << y : 0;
    case Op::ShiftRightLogical: return y < width ? x >> y : 0;
    case Op::ShiftRightArithmetic: return sign_extend(x, type.bits) >> std::min(y, width - 1);
    default:
      if (type.family != kSigned) return unsigned_op(op, x, y);
      return signed_op(op, sign_extend(x, type.bits), sign_extend(y, type.bits));
  }
}

}  // namespace

uint64_t integer_op(Op op, const ElementInfo& type, uint64_t x, uint64_t y) {
  return before_wrapping(op, type, x, y) & low_bits(type.bits);
}

}  // namespace rabbet::eval
