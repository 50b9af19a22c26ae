#include <algorithm>
#include <bit>
#include <cmath>

#include "passes/simplify/rules.h"

namespace rabbet::passes {
namespace {

// op(broadcast(x), broadcast(y)) = broadcast(op(x, y)), where some axis is new to every operand.
Value compute_before_broadcasting(Simplifier& s, const Node& node) {
  const auto may_spread = [](Value x) { return x.op() == Op::Broadcast || x.op() == Op::Reshape; };
  if (!std::ranges::all_of(node.operands, may_spread)) return {};
  std::vector<Spread> spreads;
  Dims varying;
  for (Value operand : node.operands) {
    std::optional<Spread> spread = spread_of(operand);
    if (!spread) return {};
    varying.insert(varying.end(), spread->axes.begin(), spread->axes.end());
    spreads.push_back(std::move(*spread));
  }
  std::ranges::sort(varying);
  varying.erase(std::unique(varying.begin(), varying.end()), varying.end());
  if (std::ssize(varying) == node.type().rank()) return {};

  const Dims dims = pick(node.type().dims, varying);
  Values operands;
  for (const Spread& spread : spreads)
    operands.push_back(s.broadcast(spread.source, dims, positions_in(varying, spread.axes)));
  return s.broadcast(s.like(node, std::move(operands), dims), node.type().dims, varying);
}

bool is_all_ones(Simplifier& s, Value x) {
  const Range range = s.range_of(x);
  return range.is_exact() && range.low == (is(x.element(), kSigned) ? -1 : limits_of(x.element()).high);
}

// Simplifies and, or and xor of integers and preds. `y` is a constant, or else the later of the two operands.
Value simplify_bitwise(Simplifier& s, Op op, Value x, Value y) {
  const bool is_and = op == Op::And;
  if (x == y) return op == Op::Xor ? s.integer(x.type(), 0) : x;
  if (is_splat(y, 0)) return is_and ? y : x;
  if (is_all_ones(s, y)) return op == Op::Xor ? s.unary(Op::Not, x) : is_and ? x : y;
  if (y.op() == Op::Not && y->operand(0) == x) return s.integer(x.type(), is_and ? 0 : -1);
  // a & (a & b) = a & b, and likewise for or.
  return op != Op::Xor && y.op() == op && (y->operand(0) == x || y->operand(1) == x) ? y : Value{};
}

int bit_of(Wide power_of_two) { return std::countr_zero(static_cast<uint64_t>(power_of_two)); }

// Whether a division just drops the low bits.
bool is_shift(Range dividend, Range divisor) {
  return dividend.low >= 0 && divisor.is_exact() && divisor.low > 0 && divisor.low == Wide{1} << bit_of(divisor.low);
}

// Integers wrap, so they obey the laws of a ring.
Value simplify_integer(Simplifier& s, Op op, Value x, Value y) {
  const Range a = s.range_of(x);
  const Range b = s.range_of(y);
  switch (op) {
    case Op::Add:
      if (is_splat(y, 0)) return x;
      if (y.op() == Op::Subtract && y->operand(1) == x) return y->operand(0);
      if (splat_of(y) && x.op() == Op::Subtract && splat_of(x->operand(0))) {
        return s.binary(Op::Subtract, s.binary(Op::Add, x->operand(0), y), x->operand(1));
      }
      [[fallthrough]];
    case Op::Multiply:
      if (op == Op::Multiply && is_splat(y, 1)) return x;
      if (op == Op::Multiply && is_splat(y, 0)) return y;
      if (splat_of(y) && x.op() == op && splat_of(x->operand(1))) {
        return s.binary(op, x->operand(0), s.binary(op, x->operand(1), y));
      }
      return {};
    case Op::Subtract:
      if (x == y) return s.integer(x.type(), 0);
      if (splat_of(y)) return s.binary(Op::Add, x, s.integer(y.type(), -b.low));
      if (x.op() == Op::Add && x->operand(0) == y) return x->operand(1);
      if (x.op() == Op::Add && x->operand(1) == y) return x->operand(0);
      return {};
    case Op::Power: return is_splat(y, 1) ? x : Value{};
    case Op::Divide:
      if (is_splat(y, 1)) return x;
      return is_shift(a, b) ? s.binary(Op::ShiftRightLogical, x, s.integer(y.type(), bit_of(b.low))) : Value{};
    case Op::Remainder:
      if (a.low >= 0 && a.high < b.low) return x;
      return is_shift(a, b) ? s.binary(Op::And, x, s.integer(y.type(), b.low - 1)) : Value{};
    case Op::Maximum: return x == y || a.low >= b.high ? x : b.low >= a.high ? y : Value{};
    case Op::Minimum: return x == y || a.high <= b.low ? x : b.high <= a.low ? y : Value{};
    case Op::ShiftLeft:
    case Op::ShiftRightArithmetic:
    case Op::ShiftRightLogical: return is_splat(y, 0) || is_splat(x, 0) ? x : Value{};
    default: return simplify_bitwise(s, op, x, y);
  }
}

// Addition, multiplication, maximum and minimum of preds are logical ops.
Value simplify_logical(Simplifier& s, Op op, Value x, Value y) {
  if (op == Op::Add || op == Op::Maximum) return s.binary(Op::Or, x, y);
  if (op == Op::Multiply || op == Op::Minimum) return s.binary(Op::And, x, y);
  return op == Op::And || op == Op::Or || op == Op::Xor ? simplify_bitwise(s, op, x, y) : Value{};
}

// 1 / y, if `y` is a constant and that is exact and normal, so that multiplying by it rounds as dividing does.
Value exact_reciprocal(Simplifier& s, Value y) {
  const Literal* literal = splat_of(y);
  int exponent = 0;
  if (!literal || std::fabs(std::frexp(literal->real(0), &exponent)) != 0.5) return {};
  return std::abs(exponent) < info(y.element()).format.bias - 1 ? s.splat(y.type(), 1 / literal->real(0)) : Value{};
}

// Few laws survive rounding, NaN and the two zeros: x + 0 is not x, as -0 + 0 is +0.
Value simplify_float(Simplifier& s, Op op, Value x, Value y) {
  switch (op) {
    case Op::Add:
      if (is_splat(y, -0.0) || (is_splat(y, 0.0) && s.has_no_minus_zero(x))) return x;
      if (y.op() == Op::Negate) return s.binary(Op::Subtract, x, y->operand(0));
      return x.op() == Op::Negate ? s.binary(Op::Subtract, y, x->operand(0)) : Value{};
    case Op::Subtract:
      if (is_splat(y, 0.0)) return x;
      return y.op() == Op::Negate ? s.binary(Op::Add, x, y->operand(0)) : Value{};
    case Op::Multiply:
      if (is_splat(y, 1)) return x;
      if (is_splat(y, -1)) return s.unary(Op::Negate, x);
      if (x.op() != Op::Negate || (y.op() != Op::Negate && !splat_of(y))) return {};
      return s.binary(Op::Multiply, x->operand(0), s.unary(Op::Negate, y));
    case Op::Divide: {
      const Value reciprocal = exact_reciprocal(s, y);
      return reciprocal ? s.binary(Op::Multiply, x, reciprocal) : Value{};
    }
    case Op::Maximum: return x == y || is_splat(y, -INFINITY) ? x : Value{};
    case Op::Minimum: return x == y || is_splat(y, INFINITY) ? x : Value{};
    default: return {};
  }
}

Value simplify_binary(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  const Value y = node.operand(1);
  const ElementType element = x.element();
  if (is(element, kComplex)) return {};
  // A canonical order of operands lets CSE see that x * y is y * x. A constant comes last.
  const auto rank = [](Value operand) { return std::pair(splat_of(operand) != nullptr, operand.id()); };
  if (has(node.op, kCommutative) && rank(x) > rank(y)) return s.binary(node.op, y, x);
  if (element == ElementType::Pred) return simplify_logical(s, node.op, x, y);
  // The one float without a sign has no zero either, so none of the laws hold.
  if (is(element, kFloat) && !info(element).format.has_sign) return {};
  const Value better = is(element, kInteger) ? simplify_integer(s, node.op, x, y) : simplify_float(s, node.op, x, y);
  return better || node.op != Op::Add ? better : simplify_sparse_sum(s, x, y);
}

// Whether `element` holds every value that `x` can have.
bool holds(Simplifier& s, ElementType element, Value x) {
  if (has_range(x.element()) && has_range(element)) return s.range_of(x).within(limits_of(element));
  if (!is(element, kFloat) || bit_width(element) < 16) return false;
  const Wide whole = Wide{2} << info(element).format.mantissa_bits;
  return has_range(x.element()) ? s.range_of(x).within({-whole, whole}) : holds_all(element, x.element());
}

Value simplify_convert(Simplifier& s, Value x, ElementType to) {
  if (x.element() == to) return x;
  if (x.op() == Op::Iota && is(x.element(), kInteger) && is(to, kInteger)) {
    const Range counted{0, x.dims()[axis_of(x)] - 1};
    const bool fits = counted.within(limits_of(x.element())) && counted.within(limits_of(to));
    return fits ? s.iota(x.type().with(to), axis_of(x)) : Value{};
  }
  if (x.op() != Op::Convert || is(to, kComplex)) return {};
  const Value source = x->operand(0);
  if (is(source.element(), kInteger) && is(to, kInteger)) {
    // Conversions between integers wrap, but one by way of a float would saturate.
    const bool keeps_low_bits = is(x.element(), kInteger) && bit_width(x.element()) >= bit_width(to);
    if (keeps_low_bits) return s.convert(source, to);
    if (!has_range(x.element()) && !holds(s, to, source)) return {};
  }
  return holds(s, x.element(), source) ? s.convert(source, to) : Value{};
}

Value simplify_unary(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  const bool is_complex = is(x.element(), kComplex);
  switch (node.op) {
    case Op::Not: return simplify_not(s, node);
    case Op::Convert: return simplify_convert(s, x, node.type().element);
    case Op::Bitcast:
      if (x.type() == node.type()) return x;
      return x.op() == Op::Bitcast ? s.bitcast(x->operand(0), node.type().element) : Value{};
    case Op::Negate: return x.op() == Op::Negate ? x->operand(0) : Value{};
    case Op::Abs:
      if (x.op() == Op::Abs || (has_range(x.element()) && s.range_of(x).low >= 0)) return x;
      return x.op() == Op::Negate && !is_complex ? s.unary(Op::Abs, x->operand(0)) : Value{};
    case Op::Real: return !is_complex ? x : x.op() == Op::Complex ? x->operand(0) : Value{};
    case Op::Imag: return !is_complex ? s.splat(x.type(), 0) : x.op() == Op::Complex ? x->operand(1) : Value{};
    default: return {};
  }
}

Value simplify_clamp(Simplifier& s, Value low, Value x, Value high) {
  if (!has_range(x.element())) return is_splat(low, -INFINITY) && is_splat(high, INFINITY) ? x : Value{};
  if (s.range_of(low).high <= s.range_of(x).low) return s.binary(Op::Minimum, x, high);
  if (std::max(s.range_of(low).high, s.range_of(x).high) <= s.range_of(high).low) return s.binary(Op::Maximum, x, low);
  return {};
}

}  // namespace

Value simplify_elementwise(Simplifier& s, const Node& node) {
  Value better;
  if (node.op == Op::Compare) {
    better = simplify_compare(s, node);
  } else if (node.op == Op::Select) {
    better = simplify_select(s, node);
  } else if (node.op == Op::Clamp) {
    better = simplify_clamp(s, node.operand(0), node.operand(1), node.operand(2));
  } else {
    better = node.operands.size() == 1 ? simplify_unary(s, node) : simplify_binary(s, node);
  }
  return better ? better : compute_before_broadcasting(s, node);
}

}  // namespace rabbet::passes
