#include "kernel/scalar/integer.h"

#include "base/error.h"
#include "kernel/code/operators.h"
#include "kernel/scalar/outline.h"
#include "kernel/scalar/power.h"

namespace rabbet::kernel {
namespace {

int spare_bits(ElementType type, Val x) { return bit_width(x.scalar()) - bit_width(type); }

Val sign_extend_low_bits(ElementType type, Val x) { return ashr(x << spare_bits(type, x), spare_bits(type, x)); }

// Vector units divide only floats. A float with twice the integer's digits never rounds a quotient up to the next
// integer.
Val quotient_through_floats(Val x, Val y, bool is_signed) {
  Builder& builder = x.builder();
  const bool is_short = x.scalar() < Scalar::I32;
  const bool fits_signed = is_signed || is_short;
  const auto to_float = [&](Val n) {
    return builder.cast(fits_signed ? Opcode::SignedToFloat : Opcode::UnsignedToFloat,
                        builder.resize(n, Scalar::I32, is_signed), is_short ? Scalar::F32 : Scalar::F64);
  };
  const Opcode to_integer = fits_signed ? Opcode::FloatToSigned : Opcode::FloatToUnsigned;
  return builder.resize(builder.cast(to_integer, to_float(x) / to_float(y), Scalar::I32), x.scalar(), is_signed);
}

// The quotient or remainder, without guards. The caller must rule out a zero divisor and signed overflow.
Val plain_division(Op op, Val x, Val y, bool is_signed) {
  if ((x.lanes() > 1 || y.lanes() > 1) && !y.is_constant() && x.scalar() < Scalar::I64) {
    const Val quotient = quotient_through_floats(x, y, is_signed);
    return op == Op::Divide ? quotient : x - quotient * y;
  }
  if (op == Op::Divide) return apply(is_signed ? Opcode::Div : Opcode::UDiv, x, y);
  return apply(is_signed ? Opcode::Rem : Opcode::URem, x, y);
}

// The guards test only the divisor, so they fold away if it is constant, and are hoisted if it is loop-invariant.
Val division(Op op, Val x, Val y, bool is_signed) {
  const Val is_trivial = is_signed ? ule(y + 1, 1) : eq(y, 0);
  const Val plain = plain_division(op, x, select(is_trivial, 1, y), is_signed);
  if (op == Op::Remainder) return select(eq(y, 0), x, plain);
  return select(eq(y, 0), -1, is_signed ? select(eq(y, -1), -x, plain) : plain);
}

Val power_by_loop(Val base, Val exponent) {
  Builder& builder = base.builder();
  const Vals state = builder.while_loop(
      {builder.splat(like(base, 1), base.lanes()), base, exponent},
      [&](const Vals& now) { return builder.any(ne(now[2], 0)); },
      [&](const Vals& now) -> Vals {
        return {select(ne(now[2] & 1, 0), now[0] * now[1], now[0]), now[1] * now[1], lshr(now[2], 1)};
      },
      4);
  return state[0];
}

Val unsigned_power(Val x, Val y) {
  if (y.is_constant()) return repeated_product(x, y->immediate);
  return call_outlined("integer_pow", Heat::Hot, power_by_loop, x, y);
}

Val signed_power(Val x, Val y) {
  return select((y < 0) & ne(abs(x), 1), 0, unsigned_power(x, select(y < 0, y & 1, y)));
}

Val logical_shift(Opcode opcode, int width, Val x, Val count) {
  return select(ult(count, width), apply(opcode, x, count & (width - 1)), 0);
}

Val pred_op(Op op, Val x, Val y) {
  switch (op) {
    case Op::Not: return ~x;
    case Op::Add:
    case Op::Maximum:
    case Op::Or: return x | y;
    case Op::And:
    case Op::Minimum:
    case Op::Multiply: return x & y;
    case Op::Subtract:
    case Op::Xor: return x ^ y;
    default: throw bug("{} has no meaning for pred", op);
  }
}

Val before_wrapping(Op op, ElementType type, Val x, Val y) {
  const bool is_signed = is(type, kSigned);
  const int width = bit_width(type);
  switch (op) {
    case Op::Abs: return is_signed ? abs(x) : x;
    case Op::Negate: return -x;
    case Op::Sign: return is_signed ? min(max(x, -1), 1) : umin(x, 1);
    case Op::Not: return ~x;
    case Op::Clz: return apply(Opcode::Clz, low_bits(type, x)) - spare_bits(type, x);
    case Op::Popcnt: return apply(Opcode::Popcnt, low_bits(type, x));
    case Op::Add: return x + y;
    case Op::Subtract: return x - y;
    case Op::Multiply: return x * y;
    case Op::Divide:
    case Op::Remainder: return division(op, x, y, is_signed);
    case Op::Power: return is_signed ? signed_power(x, y) : unsigned_power(x, y);
    case Op::Maximum: return apply(is_signed ? Opcode::Max : Opcode::UMax, x, y);
    case Op::Minimum: return apply(is_signed ? Opcode::Min : Opcode::UMin, x, y);
    case Op::And: return x & y;
    case Op::Or: return x | y;
    case Op::Xor: return x ^ y;
    case Op::ShiftLeft: return logical_shift(Opcode::Shl, width, x, low_bits(type, y));
    case Op::ShiftRightLogical: return logical_shift(Opcode::LShr, width, low_bits(type, x), low_bits(type, y));
    case Op::ShiftRightArithmetic: return ashr(sign_extend_low_bits(type, x), umin(low_bits(type, y), width - 1));
    default: throw bug("{} has no meaning for integers", op);
  }
}

}  // namespace

Val low_bits(ElementType type, Val x) { return spare_bits(type, x) > 0 ? x & ((1 << bit_width(type)) - 1) : x; }

Val wrap(ElementType type, Val x) { return is(type, kSigned) ? sign_extend_low_bits(type, x) : low_bits(type, x); }

Val integer_op(Op op, ElementType type, Val x, Val y) {
  if (type == ElementType::Pred) return pred_op(op, x, y);
  // A bitwise op on properly extended operands gives a properly extended result, so it needs no mask. With masks, a
  // reduction's tree of such ops and shuffles sends LLVM 19's x86 target into an endless loop.
  const bool is_wrapped = op == Op::And || op == Op::Or || op == Op::Xor;
  const Val result = before_wrapping(op, type, x, y);
  return is_wrapped ? result : wrap(type, result);
}

}  // namespace rabbet::kernel
