// Keeps long scatter-adds from drifting. Only the indices know how many updates meet in an element, so a scatter cannot
// keep subtotals as other sums do. It carries a second array instead, of what rounding has added to each element:
//
//   total, excess = scatter((array, zeros), indices, updates)   with, for each update u:
//     y = u - excess    t = total + y    excess = (t - total) - y    total = t
//
// That is Kahan's summation, and its total is within two roundings of the true sum at every step. Nothing reads the
// excess afterwards, so the planner clears only the elements that updates land on, and the cost does not grow with the
// array. With as many updates as elements, a pass over the array costs little, and a wider type serves if there is one.

#include "ir/reducer.h"
#include "ir/term.h"
#include "passes/rewriting.h"
#include "passes/stages.h"

namespace rabbet::passes {
namespace {

bool could_drift(const Node& node) {
  return node.op == Op::Scatter &&
         colliding_float_terms(node) > (is_narrow_float(node.type().element) ? kShortSum : kLongestChain);
}

Values widen(Builder& builder, const Node& node, ElementType wide) {
  const Node& sum = builder.add(
      {.op = Op::Scatter,
       .operands = {builder.convert(node.operand(0), wide), node.operand(1), builder.convert(node.operand(2), wide)},
       .attributes = node.attributes,
       .regions = {combining_region(Op::Add, wide)}});
  return {builder.convert(sum.result(), node.type().element)};
}

// An infinite total has no excess to speak of.
Term finite_or_zero(Term x) {
  if (!is(x.element(), kComplex)) return x.apply(Op::IsFinite).select(x, x.filled(0));
  return finite_or_zero(x.apply(Op::Real)).apply(Op::Complex, finite_or_zero(x.apply(Op::Imag)));
}

// Unless it `feeds_back`, the excess is only gathered, by Knuth's two-sum, and is taken off at the end. Each update
// then waits for one addition of the last, and not for six.
GraphPtr compensated_addition(ElementType element, ElementType wide, bool feeds_back) {
  Builder builder("compensated_add");
  const auto parameter = [&](ElementType type) { return Term(builder, builder.parameter({type, {}})).to(wide); };
  const Term total = parameter(element), excess = parameter(wide), update = parameter(element);
  parameter(wide);
  const Term term = feeds_back ? update - excess : update;
  const Term sum = (total + term).to(element), added = sum.to(wide) - total;
  return builder.finish(
      {sum, feeds_back ? finite_or_zero(added - term) : excess + ((sum - added - total) + (added - term))});
}

Values compensate(Builder& builder, const Node& node) {
  const ElementType element = node.type().element, wide = is_narrow_float(element) ? ElementType::F32 : element;
  const bool feeds_back = is_sparse_scatter(node);
  if (!feeds_back && element != wide) return widen(builder, node, wide);
  if (!feeds_back && real_type(element) == ElementType::F32)
    return widen(builder, node, is(element, kComplex) ? ElementType::C128 : ElementType::F64);
  const auto zeros_like = [&](Value x) { return builder.splat(x.type().with(wide), 0); };
  const Value array = node.operand(0), updates = node.operand(2);
  const Node& both = builder.add({.op = Op::Scatter,
                                  .operands = {array, zeros_like(array), node.operand(1), updates, zeros_like(updates)},
                                  .attributes = node.attributes,
                                  .regions = {compensated_addition(element, wide, feeds_back)}});
  const Term total(builder, both.result(0));
  return {feeds_back ? total : total - finite_or_zero(total.with(both.result(1)))};
}

}  // namespace

GraphPtr compensate_scatters(const GraphPtr& graph) { return expand_where(graph, &could_drift, &compensate); }

}  // namespace rabbet::passes
