#include "ir/reducer.h"

#include <algorithm>
#include <limits>

#include "base/function_ref.h"
#include "ir/builder.h"
#include "ir/comparison.h"

namespace rabbet {
namespace {

using Test = FunctionRef<bool(Value)>;

// The largest or smallest value of a type.
Literal extreme(ElementType element, bool largest) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (element == ElementType::Pred) return Literal::scalar_bits(element, largest ? 1 : 0);
  const FloatFormat& format = info(element).format;
  if (is(element, kFloat) && format.specials != Specials::Ieee) {
    const uint64_t sign = uint64_t{1} << (format.exponent_bits + format.mantissa_bits);
    const uint64_t finite = sign - (format.specials == Specials::NanAllOnes ? 2 : 1);
    if (largest) return Literal::scalar_bits(element, finite);
    return Literal::scalar_bits(element, format.has_sign ? sign | finite : 0);
  }
  Literal literal = Literal::scalar(element, largest ? kInfinity : -kInfinity);
  if (is(element, kComplex)) literal.set_bits(0, literal.bits(0), 1);
  return literal;
}

std::optional<Literal> negative_zero(ElementType element) {
  if (!info(element).format.has_sign) return std::nullopt;
  Literal zero = Literal::scalar(element, -0.0);
  if (is(element, kComplex)) zero.set_bits(0, zero.bits(0), 1);
  return zero;
}

// Whether `value` is `op` of operands that pass the two tests, in either order.
bool joins(Value value, Op op, Test first, Test second) {
  if (value.op() != op) return false;
  const Value a = value->operand(0);
  const Value b = value->operand(1);
  return (first(a) && second(b)) || (first(b) && second(a));
}

auto same_as(Value wanted) {
  return [wanted](Value value) { return value == wanted; };
}

auto comparing(Value left, Comparison direction, Value right) {
  return [=](Value predicate) {
    const std::optional<Relation> relation = relation_of(predicate, left);
    return relation && relation->direction == direction && relation->right == right;
  };
}

bool selects(Value value, Test predicate, Value on_true, Value on_false) {
  return value.op() == Op::Select && value->operand(1) == on_true && value->operand(2) == on_false &&
         predicate(value->operand(0));
}

bool is_arg_extremum(const Graph& region, Comparison better, Op extremum) {
  const Value value = region.parameters[0];
  const Value index = region.parameters[1];
  const Value other_value = region.parameters[2];
  const Value other_index = region.parameters[3];
  // Without NaNs the test for one may have been simplified, and the choice of value with it.
  const bool has_nan = is(value.element(), kFloat);
  const auto is_nan = [&](Value test) {
    const Literal* constant = splat_of(test);
    return comparing(value, Comparison::Ne, value)(test) || (!has_nan && constant != nullptr && constant->bits(0) == 0);
  };
  const auto is_better = comparing(value, better, other_value);
  const auto wins = [&](Value test) { return joins(test, Op::Or, is_better, is_nan) || (!has_nan && is_better(test)); };
  const auto wins_tie = [&](Value test) {
    return joins(test, Op::And, comparing(value, Comparison::Eq, other_value),
                 comparing(index, Comparison::Lt, other_index));
  };
  const auto keeps_index = [&](Value test) { return joins(test, Op::Or, wins, wins_tie); };
  const bool picks_value = selects(region.results[0], wins, value, other_value) ||
                           (!has_nan && joins(region.results[0], extremum, same_as(value), same_as(other_value)));
  return picks_value && selects(region.results[1], keeps_index, index, other_index);
}

}  // namespace

std::optional<Literal> identity_of(Op op, ElementType element) {
  if (!is(element, info(op).accepts)) return std::nullopt;
  switch (op) {
    case Op::Add: return negative_zero(element);
    case Op::Multiply: return Literal::scalar(element, 1);
    case Op::Minimum: return extreme(element, true);
    case Op::Maximum: return extreme(element, false);
    case Op::And: return Literal::scalar_bits(element, ~uint64_t{0});
    case Op::Or:
    case Op::Xor: return Literal::scalar_bits(element, 0);
    default: return std::nullopt;
  }
}

GraphPtr combining_region(Op op, ElementType element) {
  Builder builder(std::string(info(op).hlo));
  const Value a = builder.parameter({element, {}});
  const Value b = builder.parameter({element, {}});
  return builder.finish({builder.binary(op, a, b)});
}

std::optional<Op> combiner_of(const Graph& region) {
  if (region.parameters.size() != 2 || region.results.size() != 1 || region.has_effects) return std::nullopt;
  const Value result = region.results[0];
  const Op op = result.op();
  if (!has(op, kCommutative) || !joins(result, op, same_as(region.parameters[0]), same_as(region.parameters[1]))) {
    return std::nullopt;
  }
  if (result.element() == ElementType::Pred) {
    if (op == Op::Add || op == Op::Maximum) return Op::Or;
    if (op == Op::Multiply || op == Op::Minimum) return Op::And;
  }
  return identity_of(op, result.element()) ? std::optional(op) : std::nullopt;
}

bool rounds(const Graph& region) {
  return std::ranges::any_of(region.nodes, [](const auto& node) {
    const Op op = node->op;
    const bool only_chooses = op == Op::Parameter || op == Op::Constant || op == Op::Select || op == Op::Maximum ||
                              op == Op::Minimum || op == Op::Abs || op == Op::Negate || op == Op::Convert;
    const auto is_float = [](const Type& type) { return is(type.element, kFloat | kComplex); };
    return !only_chooses && std::ranges::any_of(node->types, is_float);
  });
}

int64_t colliding_float_terms(const Node& scatter) {
  const auto& attrs = scatter.attrs<ScatterAttrs>();
  if (attrs.unique || combiner_of(*scatter.regions[0]) != Op::Add || !is(scatter.type().element, kFloat | kComplex)) {
    return 0;
  }
  const Dims& indices = scatter.operand(1).dims();
  const Dims apart = concatenated(attrs.axes.indices_batching, Dims{attrs.axes.index_vector});
  int64_t windows = 1;
  for (int64_t axis = 0; axis < std::ssize(indices); ++axis) windows *= contains(apart, axis) ? 1 : indices[axis];
  return windows;
}

std::optional<Extremum> arg_extremum_of(const Graph& region) {
  if (region.parameters.size() != 4 || region.results.size() != 2 || region.has_effects) return std::nullopt;
  if (is(region.parameters[0].element(), kComplex) || !is(region.parameters[1].element(), kInteger)) {
    return std::nullopt;
  }
  if (is_arg_extremum(region, Comparison::Lt, Op::Minimum)) return Extremum::Minimum;
  if (is_arg_extremum(region, Comparison::Gt, Op::Maximum)) return Extremum::Maximum;
  return std::nullopt;
}

}  // namespace rabbet
