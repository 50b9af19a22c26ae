#include "passes/simplify/zeros.h"

#include <algorithm>
#include <cmath>

#include "ir/reducer.h"

namespace rabbet::passes {
namespace {

constexpr int64_t kMaxScannedConstant = 256;
// How many terms of a sum are searched for the carry.
constexpr size_t kMaxTerms = 512;

bool has_no_minus_zero(const Literal& literal) {
  const int64_t size = literal.type().size();
  if (size > kMaxScannedConstant) return false;
  for (int64_t i = 0; i < size; ++i) {
    if (literal.real(i) == 0 && std::signbit(literal.real(i))) return false;
  }
  return true;
}

}  // namespace

bool infer_no_minus_zero(Value value, FunctionRef<bool(Value)> known) {
  if (!is(value.element(), kFloat)) return is(value.element(), kPred | kInteger);
  const Node& node = *value.node;
  const auto operand = [&](size_t i) { return known(node.operand(i)); };
  switch (node.op) {
    case Op::Constant: return has_no_minus_zero(node.attrs<Literal>());
    case Op::Iota:
    case Op::Abs:
    case Op::Exp: return true;
    // A sum is -0 only if all its terms are.
    case Op::Add: return operand(0) || operand(1);
    case Op::Reduce: return combiner_of(*node.regions[0]) == Op::Add && operand(1);
    case Op::Scatter: return combiner_of(*node.regions[0]) == Op::Add && operand(0);
    case Op::Multiply: return node.operand(0) == node.operand(1);
    case Op::Convert: return is(node.operand(0).element(), kPred | kInteger);
    case Op::Subtract:
    case Op::Sqrt:
    case Op::DynamicSlice: return operand(0);
    case Op::Maximum:
    case Op::Minimum:
    case Op::DynamicUpdateSlice: return operand(0) && operand(1);
    case Op::Select: return operand(1) && operand(2);
    default: return has(node.op, kRearranges) && std::ranges::all_of(node.operands, known);
  }
}

bool accumulates(const Graph& body, size_t carry) {
  Values terms{body.results[carry]};
  for (size_t i = 0; i < terms.size() && i < kMaxTerms; ++i) {
    const Value term = terms[i];
    if (term == body.parameters[carry]) return true;
    const bool is_scatter_add = term.op() == Op::Scatter && combiner_of(*term->regions[0]) == Op::Add;
    if (term.op() == Op::Add || term.op() == Op::Subtract || is_scatter_add) terms.push_back(term->operand(0));
    if (term.op() == Op::Add) terms.push_back(term->operand(1));
  }
  return false;
}

}  // namespace rabbet::passes
