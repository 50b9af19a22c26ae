#include <algorithm>
#include <cmath>

#include "eval/evaluate.h"
#include "ir/reducer.h"
#include "passes/pipeline.h"
#include "passes/simplify/rules.h"

namespace rabbet::passes {
namespace {

// Whether every back end computes the same bits for `node` as the interpreter, so that constant folding is safe.
bool is_exact(const Node& node) {
  if (node.operands.empty()) return false;
  const ElementType element = node.operand(0).element();
  switch (node.op) {
    case Op::DynamicSlice:
    case Op::DynamicUpdateSlice:
    case Op::Gather: return true;
    case Op::Reduce: return has_range(element) && combiner_of(*node.regions[0]).has_value();
    case Op::Abs:
    case Op::Sign:
    case Op::Sqrt:
    case Op::Multiply:
    case Op::Divide:
    case Op::Remainder: return !is(element, kComplex);
    default: break;
  }
  return has(node.op, kElementwise | kRearranges) && (!has(node.op, kApproximate) || has_range(element));
}

// Whether `x` is a constant that is cheap to read, or a short way to write one.
bool is_known(Value x) {
  if (x.op() == Op::Constant) return x.type().size() <= kMaxFoldedOperand;
  const bool repeats_constant =
      (x.op() == Op::Broadcast || x.op() == Op::Reshape) && x->operand(0).op() == Op::Constant;
  return (x.op() == Op::Iota || repeats_constant) && x.type().size() <= kSmallConstant;
}

Literal evaluate(const Node& node) {
  if (node.op == Op::Constant) return node.attrs<Literal>();
  std::vector<Literal> operands;
  operands.reserve(node.operands.size());
  for (Value operand : node.operands) operands.push_back(evaluate(*operand.node));
  return eval::evaluate(node, operands)[0];
}

Value scalar_broadcast(Simplifier& s, const Literal& literal) {
  if (literal.type().rank() == 0 || !literal.is_splat()) return {};
  Literal scalar(Type{literal.type().element, {}});
  std::memcpy(scalar.data(), literal.data(), scalar.type().bytes());
  return s.splat(literal.type().dims, std::move(scalar));
}

}  // namespace

Value fold(Simplifier& s, const Node& node) {
  if (node.op == Op::Constant) return scalar_broadcast(s, node.attrs<Literal>());
  const Value result = node.result();
  if (splat_of(result)) return {};
  if (has_range(result.element()) && s.range_of(result).is_exact())
    return s.integer(node.type(), s.range_of(result).low);

  // A broadcast is already the shortest way to write its elements.
  if (node.op == Op::Broadcast || !std::ranges::all_of(node.operands, is_known) || !is_exact(node)) return {};
  int64_t work = node.type().size();
  if (work > kSmallConstant) return {};
  for (Value operand : node.operands) work = std::max(work, operand.type().size());
  if (work > kTinySize) {
    if (work > s.sweep().folding_budget) return {};
    s.sweep().folding_budget -= work;
  }
  return s.constant(evaluate(node));
}

bool is_splat(Value x, double number) {
  const Literal* literal = splat_of(x);
  if (!literal || is(x.element(), kComplex) || literal->real(0) != number) return false;
  return !is(x.element(), kFloat) || std::signbit(literal->real(0)) == std::signbit(number);
}

bool are_equal_splats(Value x, Value y) {
  const Literal* first = splat_of(x);
  const Literal* second = splat_of(y);
  return first && second && *first == *second;
}

}  // namespace rabbet::passes
