#include <array>

#include "ir/comparison.h"
#include "passes/simplify/rules.h"

namespace rabbet::passes {
namespace {

using enum Comparison;

// The direction that gives the other answer, unless an operand is NaN.
Comparison opposite(Comparison direction) {
  constexpr std::array kOpposite{Ne, Eq, Lt, Le, Gt, Ge};
  return kOpposite[static_cast<size_t>(direction)];
}

bool compare(Comparison direction, Wide x, Wide y) {
  const std::array answers{x == y, x != y, x >= y, x > y, x <= y, x < y};
  return answers[static_cast<size_t>(direction)];
}

// The pred that is `if_true` where `p` holds and `if_false` elsewhere.
Value from_truth_table(Simplifier& s, Value p, bool if_true, bool if_false) {
  if (if_true == if_false) return s.integer(p.type(), if_true ? 1 : 0);
  return if_true ? p : s.unary(Op::Not, p);
}

// Compares with `y` an integer that has one of two known values, chosen by a pred.
Value compare_choice(Simplifier& s, Comparison direction, Value x, Wide y) {
  const auto decide = [&](Value p, Wide if_true, Wide if_false) {
    return from_truth_table(s, p, compare(direction, if_true, y), compare(direction, if_false, y));
  };
  if (x.element() == ElementType::Pred) return decide(x, 1, 0);
  if (x.op() == Op::Convert && x->operand(0).element() == ElementType::Pred) return decide(x->operand(0), 1, 0);
  if (x.op() != Op::Select) return {};
  // A chain of selects among constants, which is how a status code is made, turns into logic on their predicates.
  const Value p = x->operand(0), a = x->operand(1), b = x->operand(2);
  if (!splat_of(a) && !splat_of(b)) return {};
  if (!(splat_of(a) && splat_of(b)) && !s.has_one_use(x)) return {};
  const Value bound = s.integer(x.type(), y);
  return s.select(p, s.compare(direction, a, bound), s.compare(direction, b, bound));
}

// Simplifies `x` given that `p` equals `holds`: a select on `p` becomes one of its operands.
Value assuming(Value p, bool holds, Value x) {
  return x.op() == Op::Select && x->operand(0) == p ? x->operand(holds ? 1 : 2) : x;
}

Value select_of_preds(Simplifier& s, Value p, Value x, Value y) {
  if (x == p || is_splat(x, 1)) return s.binary(Op::Or, p, y);
  if (y == p || is_splat(y, 0)) return s.binary(Op::And, p, x);
  if (is_splat(x, 0)) return s.binary(Op::And, s.unary(Op::Not, p), y);
  if (is_splat(y, 1)) return s.binary(Op::Or, s.unary(Op::Not, p), x);
  return {};
}

}  // namespace

Value simplify_not(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  if (x.op() == Op::Not) return x->operand(0);
  if (x.op() != Op::Compare) return {};
  const auto [direction, total_order] = x->attrs<CompareAttrs>();
  const bool has_opposite = direction == Eq || direction == Ne || total_order || has_range(x->operand(0).element());
  return has_opposite ? s.compare(opposite(direction), x->operand(0), x->operand(1), total_order) : Value{};
}

// Comparisons that the operands' ranges decide have been folded already.
Value simplify_compare(Simplifier& s, const Node& node) {
  const Value x = node.operand(0), y = node.operand(1);
  const auto [direction, total_order] = node.attrs<CompareAttrs>();
  if (splat_of(x) && !splat_of(y)) return s.compare(mirrored(direction), y, x, total_order);
  if (!has_range(x.element())) return {};
  if (x == y) return s.integer(node.type(), compare(direction, 0, 0) ? 1 : 0);
  return splat_of(y) ? compare_choice(s, direction, x, s.range_of(y).low) : Value{};
}

Value simplify_select(Simplifier& s, const Node& node) {
  const Value p = node.operand(0), x = node.operand(1), y = node.operand(2);
  if (x == y || is_splat(p, 1)) return x;
  if (is_splat(p, 0)) return y;
  if (p.op() == Op::Not) return s.select(p->operand(0), y, x);
  if (assuming(p, true, x) != x || assuming(p, false, y) != y)
    return s.select(p, assuming(p, true, x), assuming(p, false, y));
  if (const Value logic = x.element() == ElementType::Pred ? select_of_preds(s, p, x, y) : Value{}) return logic;
  if (const Value scattered = select_within_scatter(s, node)) return scattered;
  return select_within_update(s, node);
}

}  // namespace rabbet::passes
