// Gives reductions and products an accumulator that is wide enough. For example, a long sum of bf16 becomes
// convert(reduce(convert(x, f32)), bf16), which rounds to bf16 only once.

#include <algorithm>

#include "ir/reducer.h"
#include "passes/rewriting.h"
#include "passes/stages.h"

namespace rabbet::passes {
namespace {

// The most elements that one result of a reduction combines.
int64_t term_count(const Node& node) {
  const Dims& dims = node.operand(0).dims();
  if (node.op == Op::Reduce) return product(pick(dims, node.attrs<AxesAttrs>().axes));
  if (node.op == Op::Scan) return dims[node.attrs<ScanAttrs>().axis];
  int64_t count = 1;
  for (const WindowAxis& axis : node.attrs<Window>()) count *= axis.size;
  return count;
}

ElementType reduction_accumulator(const Node& node) {
  const ElementType element = node.type().element;
  const int64_t terms = term_count(node);
  const std::optional<Op> op = combiner_of(*node.regions[0]);
  if (terms <= kShortSum || (op != Op::Add && op != Op::Multiply)) return element;
  if (is_narrow_float(element)) return ElementType::F32;
  // Every rounding of a running product counts in full, however its factors are grouped.
  return op == Op::Multiply && element == ElementType::F32 && terms > kLongestChain ? ElementType::F64 : element;
}

bool is_product(const Node& node) { return node.op == Op::Dot || node.op == Op::Convolution; }

ElementType accumulator_of(const Node& node) {
  if (!is_product(node)) return reduction_accumulator(node);
  return sum_type(node.type().element);
}

bool needs_widening(const Node& node) {
  if (!is_product(node) && node.op != Op::Reduce && node.op != Op::ReduceWindow && node.op != Op::Scan) return false;
  const ElementType accumulator = accumulator_of(node);
  const auto fits = [&](Value operand) { return holds_all(accumulator, operand.element()); };
  return accumulator != node.type().element || (is_product(node) && !std::ranges::all_of(node.operands, fits));
}

Values widen(Builder& builder, const Node& node) {
  const ElementType accumulator = accumulator_of(node);
  Node wide = respecified(node, node.operands, node.regions);
  wide.types[0].element = accumulator;
  for (Value& operand : wide.operands) {
    if (!is_product(node) || !holds_all(accumulator, operand.element()))
      operand = builder.convert(operand, accumulator);
  }
  for (GraphPtr& region : wide.regions) region = combining_region(combiner_of(*region).value(), accumulator);
  return {builder.convert(builder.add(std::move(wide)).result(), node.type().element)};
}

}  // namespace

GraphPtr widen_accumulators(const GraphPtr& graph) { return expand_where(graph, &needs_widening, &widen); }

}  // namespace rabbet::passes
