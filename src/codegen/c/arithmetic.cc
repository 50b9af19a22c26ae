// Prints elementwise operations and conversions.

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "codegen/c/helpers.h"

namespace rabbet::codegen::c {
namespace {

using enum Opcode;

struct Operator {
  Opcode opcode;
  std::string_view symbol;
  bool is_signed = false;  // On integers.
};

// clang-format off
constexpr Operator kOperators[] = {
    {Add, "+"}, {Sub, "-"}, {Mul, "*"}, {Div, "/", true}, {Rem, "%", true}, {UDiv, "/"}, {URem, "%"},
    {Eq, "=="}, {Ne, "!="}, {Lt, "<", true}, {Le, "<=", true}, {ULt, "<"}, {ULe, "<="},
    {And, "&"}, {Or, "|"}, {Xor, "^"}, {Shl, "<<"}, {LShr, ">>"}, {AShr, ">>", true},
};
// As math.h and clang's elementwise builtins name them.
constexpr Operator kFunctions[] = {{Sqrt, "sqrt"}, {Floor, "floor"}, {Ceil, "ceil"}, {Trunc, "trunc"}, {RoundEven, "rint"}};
// clang-format on

// Whether C's operator can be used directly on scalars, with no promotion to int and no compiler warnings.
bool is_plain(Opcode opcode, Scalar scalar) {
  if (is_float(scalar) || opcode == And || opcode == Or || opcode == Xor) return true;
  return opcode >= Add && opcode <= Mul && bit_width(scalar) >= 32;
}

std::string_view suffix_of(Kind floats) { return floats.scalar == Scalar::F32 ? "\"ps\"" : "\"pd\""; }
std::string has_vector_math(Kind kind) { return text("HAS_VECTOR_MATH({})", bytes_of(kind)); }

uint64_t bits_of(Scalar scalar, double value) {
  return scalar == Scalar::F32 ? std::bit_cast<uint32_t>(static_cast<float>(value)) : std::bit_cast<uint64_t>(value);
}

}  // namespace

Expression Helpers::lanewise(const std::string& name, Kind result, const Expressions& operands, Formula operation,
                             const std::string& whole, const std::string& condition) {
  const auto on_each = [&](const Expressions& x, FunctionRef<Expression(const Expression&)> part) {
    Expressions parts;
    for (const Expression& operand : x) parts.push_back(part(operand));
    return operation(parts);
  };
  if (is_wide(result) || is_wide(operands.back().kind)) {
    return define(name, result, operands, [&](const Expressions& x) {
      const Expression low = on_each(x, [&](const Expression& operand) { return half(operand, 0); });
      return from_halves(low, on_each(x, [&](const Expression& operand) { return half(operand, 1); }));
    });
  }
  return call(name, result, operands, [&](const Expressions& x) {
    const Expression one = on_each(x, [](const Expression& operand) {
      return Expression{text("LANE({}, i)", operand.text), {operand.kind.scalar}};
    });
    const std::string lane =
        one.kind.scalar == Scalar::I1 ? text("({})-{}", type({result.scalar}), one.text) : bare(one);
    const std::string shape = text("{}, {}", type(result), result.lanes);
    if (whole.empty()) return text("BY_LANE({}, {});", shape, lane);
    if (condition.empty()) return text("WHOLE_OR_BY_LANE({}, {}, {});", shape, whole, lane);
    return text("#if {}\n  {};\n#else\n  BY_LANE({}, {});\n#endif", condition, whole, shape, lane);
  });
}

Expression Helpers::apply(Opcode opcode, const Expressions& operands) {
  const Kind kind = operands.back().kind, result = is_comparison(opcode) ? mask_for(kind) : kind;
  const int width = bit_width(kind.scalar);
  const bool is_scalar = kind.lanes == 1, on_floats = is_float(kind.scalar);
  const std::string name = text("{}_{}", opcode, type(kind));
  const auto formula = [&](Formula spell) { return define(name, result, operands, spell); };
  const auto by_lane = [&](const std::string& whole, const std::string& condition = {}) {
    return lanewise(name, result, operands, [&](const Expressions& x) { return apply(opcode, x); }, whole, condition);
  };
  const auto spelt = [&](const std::string& scalar, const std::string& whole) {
    return is_scalar ? formula([&](const Expressions&) { return Expression{scalar, result}; }) : by_lane(whole);
  };

  if (const auto* found = std::ranges::find(kOperators, opcode, &Operator::opcode); found != std::end(kOperators)) {
    if (is_scalar && is_plain(opcode, kind.scalar))
      return {text("({} {} {})", operands[0].text, found->symbol, operands[1].text), result};
    const std::string cast = found->is_signed && !on_floats ? text("({})", signed_type(kind)) : "";
    // Shift counts are masked, as an oversized shift may run before a select discards it. Scalars are multiplied as
    // u32, as two u16 would be promoted to int, whose overflow is undefined.
    const std::string right = opcode >= Shl ? text("(b & {})", width - 1) : "b";
    const std::string left = is_scalar && opcode == Mul ? "(u32)a" : "a";
    const std::string expression = text("({0})({1}{2} {3} {1}{4})", type(result), cast, left, found->symbol, right);
    return spelt(expression, expression);
  }
  if (const auto* found = std::ranges::find(kFunctions, opcode, &Operator::opcode); found != std::end(kFunctions)) {
    if (is_scalar) return spelt(text("MATH({}{})(a)", found->symbol, width == 32 ? "f" : ""), "");
    if (opcode == Sqrt) return by_lane(text("VECTOR_SQRT({}, a)", suffix_of(kind)), has_vector_math(kind));
    const std::string builtin = text("__builtin_elementwise_{}", found->symbol);
    return by_lane(text("return {}(a)", builtin), text("HAS_BUILTIN({})", builtin));
  }
  switch (opcode) {
    case Select:
      if (is_scalar) return {text("({} ? {} : {})", operands[0].text, operands[1].text, operands[2].text), kind};
      return by_lane(text("({0})((a & ({1})b) | (~a & ({1})c))", type(kind), type(mask_for(kind))));
    case Neg: return on_floats ? spelt("-a", "-a") : apply(Sub, {constant(kind, 0), operands[0]});
    case Min:
    case UMin:
    case Max:
    case UMax:
      return formula([&](const Expressions& x) {
        const int lesser = opcode == Min || opcode == UMin ? 0 : 1;
        return apply(Select,
                     {apply(opcode == Min || opcode == Max ? Lt : ULt, {x[lesser], x[1 - lesser]}), x[0], x[1]});
      });
    case Abs:
      return formula([&](const Expressions& x) {
        if (!on_floats) return apply(Max, {x[0], apply(Neg, x)});
        const Expression bits = convert(Bitcast, x[0], kernel::integer_scalar(width));
        return convert(Bitcast, apply(And, {bits, constant(bits.kind, ~uint64_t{0} >> (65 - width))}), kind.scalar);
      });
    case Clz: return spelt(text("({})(leading_zeros(a) - {})", type(kind), 64 - width), "");
    case Popcnt: return spelt(text("({})count_ones(a)", type(kind)), "");
    case Fma: return is_scalar ? spelt(text("FMA_F{}(a, b, c)", width), "") : vector_fma(operands);
    default: throw bug("C has no spelling for {}", opcode);
  }
}

Expression Helpers::vector_fma(const Expressions& operands) {
  const Kind kind = operands[0].kind;
  const auto directly = [&](const std::string& name, const Expressions& x) {
    return lanewise(
        name, kind, x, [&](const Expressions& parts) { return apply(Fma, parts); },
        text("VECTOR_FMA({}, a, b, c)", suffix_of(kind)),
        text("{} && FUSES_F{}", has_vector_math(kind), bit_width(kind.scalar)));
  };
  const std::string name = "fma_" + type(kind);
  if (kind.scalar == Scalar::F64 || is_wide(kind)) return directly(name, operands);
  return define(name, kind, operands, [&](const Expressions& x) {
    const Expression fused = directly("hardware_" + name, x);
    return Expression{text("(FUSES_F32 ? {} : {})", fused.text, fma_in_doubles(x).text), kind};
  });
}

// The vector form of exact_fma_f32, in support/portable/fma.h.
Expression Helpers::fma_in_doubles(const Expressions& operands) {
  const Kind kind = operands[0].kind, doubles = {Scalar::F64, kind.lanes};
  return call("exact_fma_" + type(kind), kind, operands, [&](const Expressions& x) {
    std::string statements;
    const auto let = [&](const char* name, const Expression& value) {
      statements += text("const {} {} = {};\n  ", type(value.kind), name, bare(value));
      return Expression{name, value.kind};
    };
    const auto widened = [&](int i) { return convert(FloatResize, x[i], Scalar::F64); };
    const Expression zero = constant(doubles, 0), addend = let("addend", widened(2));
    const Expression product = let("product", apply(Mul, {widened(0), widened(1)}));
    const Expression sum = let("sum", apply(Add, {product, addend})), taken = let("taken", apply(Sub, {sum, product}));
    const Expression lost =
        let("lost", apply(Add, {apply(Sub, {product, apply(Sub, {sum, taken})}), apply(Sub, {addend, taken})}));
    const Expression truncated =
        let("truncated", apply(Add, {convert(Bitcast, sum, Scalar::I64), apply(Lt, {apply(Mul, {lost, sum}), zero})}));
    const Expression sticky =
        let("sticky", apply(And, {apply(Lt, {zero, apply(Mul, {lost, lost})}), constant(truncated.kind, 1)}));
    const Expression odd = convert(Bitcast, apply(Or, {truncated, sticky}), Scalar::F64);
    return text("{}return {};", statements, convert(FloatResize, odd, Scalar::F32).text);
  });
}

Expression Helpers::multiply_add(const Expressions& operands) {
  const Kind kind = operands[0].kind;
  return call("multiply_add_" + type(kind), kind, operands, [&](const Expressions& x) {
    const Expression fused = apply(Fma, x), apart = apply(Add, {apply(Mul, {x[0], x[1]}), x[2]});
    return text("return FUSES_F{} ? {} : {};", bit_width(kind.scalar), fused.text, bare(apart));
  });
}

Expression Helpers::convert(Opcode opcode, const Expression& x, Scalar to) {
  const Kind from = x.kind, result = {to, from.lanes};
  if (type(from) == type(result)) return {x.text, result};
  const std::string name = text("{}_{}_{}", opcode, type(from), type(result));
  const bool is_signed = opcode == SignExtend || opcode == SignedToFloat;
  const std::string source = is_signed ? text("({})a", signed_type(from)) : "a";
  const bool is_of_halves = from.scalar == Scalar::F16 || to == Scalar::F16;
  if (opcode == FloatToSigned || opcode == FloatToUnsigned) return float_to_integer(opcode, x, to);
  if (from.lanes > 1) {
    const std::string whole = opcode == Bitcast ? text("({})a", type(result))
                              : is_of_halves    ? ""
                                                : text("__builtin_convertvector({}, {})", source, type(result));
    return lanewise(name, result, {x}, [&](const Expressions& a) { return convert(opcode, a[0], to); }, whole);
  }
  if (is_of_halves) return {text("{}({})", to == Scalar::F16 ? "round_to_half" : "widen_half", bare(x)), result};
  if (opcode == Bitcast && is_float(from.scalar) != is_float(to)) {
    return call(name, result, {x},
                [&](const Expressions&) { return text("{} r; COPY(&r, &a, sizeof r); return r;", type(result)); });
  }
  return {text("({}){}{}", type(result), is_signed ? text("({})", signed_type(from)) : "", x.text), result};
}

// An out-of-range conversion has an unspecified result in kernel IR, but is undefined behaviour in C. So such lanes are
// replaced with in-range values first.
Expression Helpers::float_to_integer(Opcode opcode, const Expression& x, Scalar to) {
  const Kind from = x.kind, result = {to, from.lanes};
  const bool is_signed = opcode == FloatToSigned;
  const std::string name = text("{}_{}_{}", opcode, type(from), type(result));
  const std::string target = is_signed ? signed_type(result) : type(result);
  const double limit = std::ldexp(1, bit_width(to) - (is_signed ? 1 : 0));
  const Expression a = {"a", from};
  const auto number = [&](double value) { return constant(from, bits_of(from.scalar, value)); };
  // Values just below the least integer would truncate to it anyway, so clamping to it changes no valid result.
  const Expression raised = apply(Max, {a, number(is_signed ? -limit : 0)});
  const Expression safe = apply(Select, {apply(Lt, {a, number(limit)}), raised, number(0)});
  if (from.lanes == 1) {
    return call(name, result, {x},
                [&](const Expressions&) { return text("return ({})({}){};", type(result), target, safe.text); });
  }
  return lanewise(
      name, result, {x}, [&](const Expressions& lanes) { return convert(opcode, lanes[0], to); },
      text("({})__builtin_convertvector({}, {})", type(result), safe.text, target));
}

}  // namespace rabbet::codegen::c
