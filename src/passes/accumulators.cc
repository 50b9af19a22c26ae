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

bool needs_widening(const Node& node) {
  if (node.op == Op::Dot || node.op == Op::Convolution) {
    const ElementType element = node.type().element;
    return is_narrow_float(element) || node.operand(0).element() != element || node.operand(1).element() != element;
  }
  if (node.op != Op::Reduce && node.op != Op::ReduceWindow && node.op != Op::Scan) return false;
  if (!is_narrow_float(node.type().element) || term_count(node) <= kShortSum) return false;
  const std::optional<Op> op = combiner_of(*node.regions[0]);
  return op == Op::Add || op == Op::Multiply;
}

Values widen(Builder& builder, const Node& node) {
  const ElementType element = node.type().element;
  const ElementType accumulator = is_narrow_float(element) ? ElementType::F32 : element;
  Node wide = respecified(node, node.operands, node.regions);
  wide.types[0].element = accumulator;
  for (Value& operand : wide.operands) operand = builder.convert(operand, accumulator);
  for (GraphPtr& region : wide.regions) region = combining_region(combiner_of(*region).value(), accumulator);
  return {builder.convert(builder.add(std::move(wide)).result(), element)};
}

}  // namespace

GraphPtr widen_accumulators(const GraphPtr& graph) { return expand_where(graph, &needs_widening, &widen); }

}  // namespace rabbet::passes
