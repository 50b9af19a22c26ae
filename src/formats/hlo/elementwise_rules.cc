// Elementwise ops, with formulas for those that the IR lacks.

#include <algorithm>
#include <numbers>

#include "formats/hlo/rules.h"
#include "formats/hlo/spelling.h"

namespace rabbet::formats::hlo {
namespace {

Item import_compare(const Site& site) {
  const Values operands = site.arrays(2);
  constexpr std::string_view kOrders[] = {"TOTALORDER", "FLOAT", "SIGNED", "UNSIGNED"};
  const bool is_total = site.find<std::string>("type") != nullptr && site.choice<int>("type", kOrders) == 0;
  return site.builder.compare(site.choice<Comparison>("direction", kComparisons), operands[0], operands[1], is_total);
}

// Of select and clamp, whose second operand has the result's shape.
Item import_ternary(const Site& site) {
  Values operands = site.arrays(3);
  for (const int i : {0, 2}) {
    if (operands[i].dims().empty()) operands[i] = site.builder.broadcast(operands[i], operands[1].dims());
  }
  return site.add({.op = site.op, .operands = std::move(operands)});
}

Item import_convert(const Site& site) { return import_typed(site, {}); }

Item import_bitcast_convert(const Site& site) { return site.builder.bitcast(site.array(), site.type().element); }

Item import_reduce_precision(const Site& site) {
  const auto bits = [&](std::string_view name) {
    return static_cast<int>(std::clamp<int64_t>(site.get<int64_t>(name), INT32_MIN, INT32_MAX));
  };
  return import_with(site, PrecisionAttrs{bits("exponent_bits"), bits("mantissa_bits")});
}

// A value on which arithmetic builds nodes.
struct Term {
  Builder& builder;
  Value value;

  Term constant(double number) const { return {builder, builder.splat(value.type(), number)}; }
  Term apply(Op op) const { return {builder, builder.unary(op, value)}; }
  Term apply(Op op, const Term& y) const { return {builder, builder.binary(op, value, y.value)}; }
  Term operator+(const Term& y) const { return apply(Op::Add, y); }
  Term operator-(const Term& y) const { return apply(Op::Subtract, y); }
  Term operator*(const Term& y) const { return apply(Op::Multiply, y); }
  Term operator/(const Term& y) const { return apply(Op::Divide, y); }
  Term operator+(double y) const { return *this + constant(y); }
  Term operator*(double y) const { return *this * constant(y); }
};

Term if_above(const Term& x, double limit, const Term& above, const Term& otherwise) {
  const Value is_above = x.builder.compare(Comparison::Gt, x.value, x.constant(limit).value);
  return {x.builder, x.builder.select(is_above, above.value, otherwise.value)};
}

// The factors are exact near 1, where 1 - x * x cancels.
Term other_leg(const Term& x) { return ((x.constant(1) - x) * (x + 1)).apply(Op::Sqrt); }

// Where x * x dwarfs 1, and before it overflows, both inverses are log(2x).
Term inverse_hyperbolic(const Term& x, const Term& excess_over_one) {
  return if_above(x, 0x1p28, x.apply(Op::Log) + std::numbers::ln2, excess_over_one.apply(Op::Log1p));
}

// Far from 0 both functions are exp(x) / 2, which is finite a little longer than exp(x).
Term hyperbolic(const Term& x, const Term& doubled) {
  const Term root = (x * 0.5).apply(Op::Exp);
  return if_above(x, 32, root * 0.5 * root, doubled * 0.5);
}

Term asin(const Term& x) { return x.apply(Op::Atan2, other_leg(x)); }

Term acos(const Term& x) { return other_leg(x).apply(Op::Atan2, x); }

Term atanh(const Term& x) { return (x.apply(Op::Log1p) - x.apply(Op::Negate).apply(Op::Log1p)) * 0.5; }

Term asinh(const Term& x) {
  const Term size = x.apply(Op::Abs), square = x * x;
  return inverse_hyperbolic(size, size + square / ((square + 1).apply(Op::Sqrt) + 1)) * x.apply(Op::Sign);
}

Term acosh(const Term& x) {
  const Term excess = x + -1;
  return inverse_hyperbolic(x, excess + excess.apply(Op::Sqrt) * (x + 1).apply(Op::Sqrt));
}

Term sinh(const Term& x) {
  const Term size = x.apply(Op::Abs), growth = size.apply(Op::Expm1);
  return hyperbolic(size, growth + growth / (growth + 1)) * x.apply(Op::Sign);
}

Term cosh(const Term& x) {
  const Term size = x.apply(Op::Abs), power = size.apply(Op::Exp);
  return hyperbolic(size, power + x.constant(1) / power);
}

template <Term (*formula)(const Term&)>
Item import_formula(const Site& site) {
  const Value x = site.array();
  if (is(x.element(), kComplex)) throw site.unimplemented("no support for complex operands");
  if (!is(x.element(), kFloat)) throw site.invalid("the operand must hold floats, got {}", x.type());
  const Value wide = is_narrow_float(x.element()) ? site.builder.convert(x, ElementType::F32) : x;
  return site.builder.convert(formula({site.builder, wide}).value, x.element());
}

// The high half of a product, by long multiplication of halves. Only the high halves have signs.
Item import_mulhi(const Site& site) {
  const Values operands = site.arrays(2);
  const Term x = {site.builder, operands[0]}, y = {site.builder, operands[1]};
  const ElementType element = x.value.element();
  if (!is(element, kInteger)) throw site.invalid("the operands must hold integers, got {}", x.value.type());
  const int half = bit_width(element) / 2;
  const Op shift = is(element, kSigned) ? Op::ShiftRightArithmetic : Op::ShiftRightLogical;
  const auto high = [&](const Term& z) { return z.apply(shift, x.constant(half)); };
  const auto low = [&](const Term& z) { return z.apply(Op::And, x.constant((int64_t{1} << half) - 1)); };
  const Term carry = (low(x) * low(y)).apply(Op::ShiftRightLogical, x.constant(half));
  const Term first = high(x) * low(y) + carry;
  const Term second = low(x) * high(y) + low(first);
  return (high(x) * high(y) + high(first) + high(second)).value;
}

constexpr NamedRule kRules[] = {
    {"acos", import_formula<acos>},   {"acosh", import_formula<acosh>}, {"asin", import_formula<asin>},
    {"asinh", import_formula<asinh>}, {"atanh", import_formula<atanh>}, {"bitcast-convert", import_bitcast_convert},
    {"clamp", import_ternary},        {"compare", import_compare},      {"convert", import_convert},
    {"cosh", import_formula<cosh>},   {"mulhi", import_mulhi},          {"reduce-precision", import_reduce_precision},
    {"select", import_ternary},       {"sinh", import_formula<sinh>},   {"stochastic-convert", refuse},
};

}  // namespace

std::span<const NamedRule> elementwise_rules() { return kRules; }

}  // namespace rabbet::formats::hlo
