#include "kernel/code/identities.h"

#include <bit>
#include <cmath>
#include <optional>

#include "kernel/code/builder_state.h"
#include "kernel/code/fold.h"
#include "kernel/code/operators.h"

namespace rabbet::kernel {
namespace {

using enum Opcode;

bool has_bits(Val x, uint64_t bits) { return x.is_constant() && static_cast<uint64_t>(x->immediate) == bits; }
bool is_not(Val x) { return x->opcode == Xor && has_bits(operand(x, 1), all_ones(x.scalar())); }
// Whether `x` is `opcode` on something and a constant.
bool is_with_constant(Val x, Opcode opcode) { return x->opcode == opcode && operand(x, 1).is_constant(); }

bool is_never_negative_zero(Val x, int budget = 6) {
  if (budget == 0) return false;
  const auto holds_for = [&](int i) { return is_never_negative_zero(operand(x, i), budget - 1); };
  switch (x->opcode) {
    case Constant: return !has_bits(x, sign_bit(x.scalar()));
    case Abs:
    case SignedToFloat:
    case UnsignedToFloat: return true;
    case Add: return holds_for(1) || holds_for(0);  // Only -0 + -0 is -0.
    case Sub:
    case Sqrt:
    case Splat:
    case Extract: return holds_for(0);
    case Mul: return operand(x, 0) == operand(x, 1);
    case Select: return holds_for(1) && holds_for(2);
    default: return false;
  }
}

// Whether both `x` and its reciprocal are normal powers of two.
bool has_exact_reciprocal(Val x) {
  int exponent = 0;
  const int limit = x.scalar() == Scalar::F32 ? 126 : 1022;
  return std::abs(std::frexp(x.as_float().value_or(0), &exponent)) == 0.5 && std::abs(exponent - 1) <= limit;
}

Val simplify_float(Opcode opcode, Val a, Val b, Val c) {
  const uint64_t negative_zero = sign_bit(a.scalar());
  switch (opcode) {
    case Add: return has_bits(b, negative_zero) || (has_bits(b, 0) && is_never_negative_zero(a)) ? a : Val();
    case Sub: return b.is_constant() || b->opcode == Neg ? a + -b : Val();
    case Mul: return b.as_float() == 1.0 ? a : b.as_float() == -1.0 ? -a : Val();
    case Div: return b.is_constant() && has_exact_reciprocal(b) ? a * (1.0 / b) : Val();
    case Fma: return b.as_float() == 1.0 ? a + c : has_bits(c, negative_zero) ? a * b : Val();
    case Neg: return a->opcode == Neg ? operand(a, 0) : Val();
    case Abs: return a->opcode == Neg || a->opcode == Abs ? abs(operand(a, 0)) : Val();
    case Min:
    case Max: return a == b ? a : Val();
    case Floor:
    case Ceil:
    case Trunc:
    case RoundEven: return a->opcode >= Floor && a->opcode <= RoundEven ? a : Val();
    default: return {};
  }
}

// An integer that is one of two constants.
struct Choice {
  Val condition;
  uint64_t on_true;
  uint64_t on_false;
};

std::optional<Choice> as_choice(Val x) {
  if (x.scalar() == Scalar::I1) return Choice{x, 1, 0};
  if ((x->opcode == ZeroExtend || x->opcode == SignExtend) && operand(x, 0).scalar() == Scalar::I1) {
    return Choice{operand(x, 0), x->opcode == ZeroExtend ? 1 : all_ones(x.scalar()), 0};
  }
  if (x->opcode == Select && operand(x, 1).is_constant() && operand(x, 2).is_constant()) {
    return Choice{operand(x, 0), static_cast<uint64_t>(operand(x, 1)->immediate),
                  static_cast<uint64_t>(operand(x, 2)->immediate)};
  }
  return std::nullopt;
}

// Folds an op between a Choice and a constant, by trying both values of the choice. This is what turns a `case` on a
// converted predicate into a branch.
Val simplify_choice(Opcode opcode, Val a, Val b) {
  const Val x = b.is_constant() ? a : b;
  const std::optional<Choice> choice = as_choice(x);
  if (!choice) return {};
  const auto outcome = [&](uint64_t value) {
    return fold_arithmetic(opcode, x.scalar(), a == x ? value : a->immediate, b == x ? value : b->immediate);
  };
  const uint64_t on_true = outcome(choice->on_true);
  const uint64_t on_false = outcome(choice->on_false);
  if (on_true == on_false) return x.builder().bits(is_comparison(opcode) ? Scalar::I1 : x.scalar(), on_true);
  if (is_comparison(opcode)) return on_true ? choice->condition : ~choice->condition;
  return on_true == choice->on_true && on_false == choice->on_false ? x : Val();
}

Val negate_comparison(Val x) {
  if (!is_comparison(x->opcode)) return {};
  const Val a = operand(x, 0);
  const Val b = operand(x, 1);
  if (x->opcode == Eq) return ne(a, b);
  if (x->opcode == Ne) return eq(a, b);
  if (is_float(a.scalar())) return {};
  return x->opcode == Lt ? b <= a : x->opcode == Le ? b < a : x->opcode == ULt ? ule(b, a) : ult(b, a);
}

// The constant that leaves the other operand as it is, and the one that makes it irrelevant.
struct SpecialConstants {
  std::optional<uint64_t> neutral;
  std::optional<uint64_t> absorbing;
};

SpecialConstants special_constants(Opcode opcode, Scalar scalar) {
  const uint64_t ones = all_ones(scalar);
  switch (opcode) {
    case Add:
    case Xor:
    case Shl:
    case LShr:
    case AShr: return {0, std::nullopt};
    case Mul: return {1, 0};
    case Div:
    case UDiv: return {1, std::nullopt};
    case And:
    case UMin: return {ones, 0};
    case Or:
    case UMax: return {0, ones};
    case Min: return {ones >> 1, sign_bit(scalar)};
    case Max: return {sign_bit(scalar), ones >> 1};
    default: return {};
  }
}

bool is_associative(Opcode opcode) {
  return opcode == Add || opcode == Mul || opcode == And || opcode == Or || opcode == Xor || opcode == Min ||
         opcode == Max || opcode == UMin || opcode == UMax;
}

Val simplify_with_constant(Opcode opcode, Val a, Val b) {
  const auto bits = static_cast<uint64_t>(b->immediate);
  const SpecialConstants special = special_constants(opcode, a.scalar());
  if (special.neutral == bits) return a;
  if (special.absorbing == bits) return b;
  if (is_associative(opcode) && is_with_constant(a, opcode)) {
    return apply(opcode, operand(a, 0), apply(opcode, operand(a, 1), b));
  }
  switch (opcode) {
    case Sub: return a + -b;
    case Mul: return bits == all_ones(a.scalar()) ? -a : Val();
    case Rem: return bits == 1 ? like(a, 0) : Val();
    case UDiv: return std::has_single_bit(bits) ? lshr(a, std::countr_zero(bits)) : Val();
    case URem: return std::has_single_bit(bits) ? a & (bits - 1) : Val();
    case Xor: return negate_comparison(a);
    case ULt: return bits == 0 ? a.builder().boolean(false) : Val();
    default: return {};
  }
}

Val simplify_with_itself(Opcode opcode, Val x) {
  if (is_comparison(opcode)) return x.builder().boolean(opcode == Eq || opcode == Le || opcode == ULe);
  if (opcode == Sub || opcode == Xor) return like(x, 0);
  return is_associative(opcode) && opcode != Add && opcode != Mul ? x : Val();
}

// No processor compares masks, and LLVM 19's x86 target can loop for ever when it has to turn that into logic itself.
// As a signed number, a set bit is -1.
Val compare_masks(Opcode opcode, Val a, Val b) {
  if (opcode == Eq || opcode == Ne) return opcode == Eq ? ~(a ^ b) : a ^ b;
  if (opcode == Lt || opcode == Le) std::swap(a, b);
  return opcode == Lt || opcode == ULt ? ~a & b : ~a | b;
}

Val simplify_integer(Opcode opcode, Val a, Val b) {
  if (!b) return opcode == Neg && a->opcode == Neg ? operand(a, 0) : Val();
  if (a == b) return simplify_with_itself(opcode, a);
  if (a.is_constant() || b.is_constant()) {
    if (const Val simpler = simplify_choice(opcode, a, b)) return simpler;
  }
  if (is_comparison(opcode) && a.scalar() == Scalar::I1) return compare_masks(opcode, a, b);
  if (b.is_constant()) return simplify_with_constant(opcode, a, b);
  if (has_bits(a, 0) && opcode == Sub) return -b;
  if (has_bits(a, 0) && (opcode == Shl || opcode == LShr || opcode == AShr)) return a;
  if (opcode == Sub && a->opcode == Add) {
    if (operand(a, 0) == b) return operand(a, 1);
    if (operand(a, 1) == b) return operand(a, 0);
  }
  return {};
}

Val simplify_select(Val condition, Val a, Val b) {
  if (condition.is_constant()) return condition->immediate ? a : b;
  if (a == b) return a;
  if (is_not(condition)) return select(operand(condition, 0), b, a);
  if (a->opcode == Select && operand(a, 0) == condition) return select(condition, operand(a, 1), b);
  if (b->opcode == Select && operand(b, 0) == condition) return select(condition, a, operand(b, 2));
  if (a.scalar() != Scalar::I1) return {};
  if (a.is_constant()) return a->immediate ? condition | b : ~condition & b;
  if (b.is_constant()) return b->immediate ? ~condition | a : condition & a;
  return {};
}

}  // namespace

Val simplify(Opcode opcode, Val a, Val b, Val c) {
  if (opcode == Select) return simplify_select(a, b, c);
  return is_float(a.scalar()) ? simplify_float(opcode, a, b, c) : simplify_integer(opcode, a, b);
}

Val simplify_conversion(Opcode opcode, Val x, Scalar to) {
  // Extending a byte before masking or shifting it lets its fields share one extension. Besides, x86 has no shifts for
  // vectors of bytes.
  const bool is_field = is_with_constant(x, And) || is_with_constant(x, LShr);
  if (opcode == ZeroExtend && is_field && x.scalar() == Scalar::I8 && x.lanes() > 1)
    return apply(x->opcode, x.builder().cast(opcode, operand(x, 0), to),
                 x.builder().bits(to, operand(x, 1)->immediate));
  if (opcode == SignExtend && x.scalar() == Scalar::I8 && x.lanes() > 1 && is_with_constant(x, AShr)) {
    const bool is_raised = is_with_constant(operand(x, 0), Shl);
    const int spare = bit_width(to) - 8, left = is_raised ? static_cast<int>(operand(operand(x, 0), 1)->immediate) : 0;
    const Val byte = x.builder().cast(ZeroExtend, is_raised ? operand(operand(x, 0), 0) : operand(x, 0), to);
    return ashr(byte << (spare + left), spare + static_cast<int>(operand(x, 1)->immediate));
  }
  if (x->opcode < Bitcast || x->opcode > FloatResize) return {};
  Builder& builder = x.builder();
  const Val source = operand(x, 0);
  const bool was_extended = x->opcode == SignExtend || x->opcode == ZeroExtend;
  switch (opcode) {
    case Bitcast:
    case ZeroExtend: return x->opcode == opcode ? builder.cast(opcode, source, to) : Val();
    case SignExtend: return was_extended ? builder.cast(x->opcode, source, to) : Val();
    case Truncate:
      return was_extended || x->opcode == Truncate ? builder.resize(source, to, x->opcode == SignExtend) : Val();
    case FloatResize: return x->opcode == FloatResize && source.scalar() == to && to < x.scalar() ? source : Val();
    default: return {};
  }
}

}  // namespace rabbet::kernel
