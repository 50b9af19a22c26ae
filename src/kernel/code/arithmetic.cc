#include <algorithm>
#include <array>

#include "base/error.h"
#include "kernel/code/builder_state.h"
#include "kernel/code/fold.h"
#include "kernel/code/identities.h"

namespace rabbet::kernel {
namespace {

int arity(Opcode opcode) {
  using enum Opcode;
  if (opcode == Fma || opcode == Select) return 3;
  const bool is_unary =
      opcode == Neg || opcode == Abs || opcode == Clz || opcode == Popcnt || (opcode >= Sqrt && opcode <= RoundEven);
  return is_unary ? 1 : 2;
}

bool is_defined_on(Opcode opcode, Scalar scalar) {
  using enum Opcode;
  if (opcode == Select) return scalar != Scalar::Void;
  if (scalar == Scalar::Ptr) return is_comparison(opcode);
  if (scalar == Scalar::Void || scalar == Scalar::F16) return false;
  if (!is_float(scalar)) return opcode >= Add && opcode <= Popcnt;
  return (opcode >= Add && opcode <= Le && opcode != Rem) || (opcode >= Fma && opcode <= RoundEven);
}

bool is_conversion(Opcode opcode, Scalar from, Scalar to) {
  const bool integers = !is_float(from) && !is_float(to) && from != Scalar::Ptr && to != Scalar::Ptr;
  switch (opcode) {
    case Opcode::Bitcast: return bit_width(from) == bit_width(to);
    case Opcode::Truncate: return integers && from > to;
    case Opcode::SignExtend:
    case Opcode::ZeroExtend: return integers && from < to;
    case Opcode::FloatResize: return is_float(from) && is_float(to) && (from == Scalar::F32 || to == Scalar::F32);
    case Opcode::SignedToFloat:
    case Opcode::UnsignedToFloat: return !is_float(from) && is_float(to) && to != Scalar::F16;
    case Opcode::FloatToSigned:
    case Opcode::FloatToUnsigned: return is_float(from) && !is_float(to) && from != Scalar::F16;
    default: return false;
  }
}

// Whether the opcode's first two operands may be swapped.
bool commutes(Opcode opcode, Scalar scalar) {
  switch (opcode) {
    using enum Opcode;
    case Add:
    case Mul:
    case Eq:
    case Ne:
    case UMin:
    case UMax:
    case And:
    case Or:
    case Xor:
    case Fma: return true;
    case Min:
    case Max: return !is_float(scalar);
    default: return false;
  }
}

// The canonical order of commutative operands: constants go last, and otherwise the older value goes first.
bool belongs_after(Val a, Val b) {
  const bool a_is_constant = has_constant_lanes(a);
  return a_is_constant != has_constant_lanes(b) ? a_is_constant : a->id > b->id;
}

bool may_trap(Opcode opcode, Val divisor) {
  using enum Opcode;
  if (opcode != Div && opcode != Rem && opcode != UDiv && opcode != URem) return false;
  const int64_t known = divisor.as_integer().value_or(0);
  return !is_float(divisor.scalar()) && (known == 0 || known == -1);
}

// Checks the operands' kinds, and returns the kind that they have once scalars are splatted.
Kind check_operands(Opcode opcode, std::span<const Val> operands) {
  Kind kind;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i]) throw bug("operand {} of {} is missing", i, opcode);
    kind = {operands[i].scalar(), std::max(kind.lanes, operands[i].lanes())};
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    const Scalar wanted = opcode == Opcode::Select && i == 0 ? Scalar::I1 : kind.scalar;
    if (operands[i].scalar() != wanted || (operands[i].lanes() != 1 && operands[i].lanes() != kind.lanes)) {
      throw bug("operand {} of {} must be {}, not {}", i, opcode, Kind{wanted, kind.lanes}, operands[i].kind());
    }
  }
  if (!is_defined_on(opcode, kind.scalar)) throw bug("{} is not defined on {}", opcode, kind);
  return kind;
}

// The vector whose lane i is `lane_value(i)`.
Val pack_each(Builder& builder, int lanes, FunctionRef<Val(int)> lane_value) {
  Vals values(lanes);
  for (int lane = 0; lane < lanes; ++lane) values[lane] = lane_value(lane);
  return builder.pack(values);
}

}  // namespace

Val Builder::apply(Opcode opcode, Val a, Val b, Val c, int64_t immediate) {
  std::array<Val, 3> storage = {a, b, c};
  const std::span<Val> operands(storage.data(), arity(opcode));
  const Kind kind = check_operands(opcode, operands);
  const auto all = [&](auto holds) { return std::all_of(operands.begin(), operands.end(), holds); };

  if (kind.lanes > 1) {
    const auto on_lane = [&](int lane) {
      return apply(opcode, extract(a, lane), b ? extract(b, lane) : b, c ? extract(c, lane) : c, immediate);
    };
    if (all(is_uniform)) return splat(on_lane(0), kind.lanes);
    if (all(has_constant_lanes)) return pack_each(*this, kind.lanes, on_lane);
    for (Val& operand : operands) operand = splat(operand, kind.lanes);
  }

  const Kind result = {is_comparison(opcode) ? Scalar::I1 : kind.scalar, kind.lanes};
  if (opcode != Opcode::Select && all([](Val x) { return x.is_constant(); })) {
    return state_->constant(
        result, fold_arithmetic(opcode, kind.scalar, a->immediate, b ? b->immediate : 0, c ? c->immediate : 0));
  }
  if (commutes(opcode, kind.scalar) && belongs_after(operands[0], operands[1])) std::swap(operands[0], operands[1]);
  if (const Val simpler = simplify(opcode, storage[0], storage[1], storage[2])) return splat(simpler, kind.lanes);
  return state_->share({opcode, result, operands, immediate}, may_trap(opcode, b) ? Motion::MayTrap : Motion::Free);
}

Val Builder::cast(Opcode opcode, Val x, Scalar to) {
  if (x.scalar() == to) return x;
  if (!is_conversion(opcode, x.scalar(), to)) throw bug("{} cannot turn {} into {}", opcode, x.kind(), to);
  const Kind kind = {to, x.lanes()};
  if (x.is_constant()) return state_->constant(kind, fold_conversion(opcode, x.scalar(), to, x->immediate));
  const auto on_lane = [&](int lane) { return cast(opcode, extract(x, lane), to); };
  if (x->opcode == Opcode::Splat) return splat(on_lane(0), kind.lanes);
  if (has_constant_lanes(x)) return pack_each(*this, kind.lanes, on_lane);
  if (const Val simpler = simplify_conversion(opcode, x, to)) return simpler;
  return state_->share({opcode, kind, {x}});
}

Val Builder::dot_accumulate(plan::DotInstruction instruction, Val sum, Val a, Val b) {
  const Vals operands = {sum, splat(a, sum.lanes()), splat(b, sum.lanes())};
  return state_->share({Opcode::DotAccumulate, sum.kind(), operands, static_cast<int64_t>(instruction)});
}

Val Builder::resize(Val x, Scalar to, bool is_signed) {
  return cast(to < x.scalar() ? Opcode::Truncate : is_signed ? Opcode::SignExtend : Opcode::ZeroExtend, x, to);
}

}  // namespace rabbet::kernel
