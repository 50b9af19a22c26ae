#include "passes/passes.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

bool needs_layout(const Node& node) { return node.op == Op::CustomCall && !node.attrs<CustomCallAttrs>().laid_out; }

// The transposition that makes array `i` row-major in its layout.
Dims major_to_minor(const std::vector<Dims>& layouts, size_t i, const Type& type) {
  return layouts.empty() ? all_axes(type.rank()) : Dims(layouts[i].rbegin(), layouts[i].rend());
}

Values lay_out(Builder& builder, const Node& call) {
  CustomCallAttrs attrs = call.attrs<CustomCallAttrs>();
  attrs.laid_out = true;
  Node laid_out = respecified(call, call.operands, call.regions);
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const Value operand = call.operand(i);
    laid_out.operands[i] = builder.transpose(operand, major_to_minor(attrs.operand_layouts, i, operand.type()));
  }
  for (size_t i = 0; i < call.types.size(); ++i) {
    laid_out.types[i].dims = pick(call.types[i].dims, major_to_minor(attrs.result_layouts, i, call.types[i]));
  }
  laid_out.attributes = attrs;

  Values results = builder.add(std::move(laid_out)).results();
  for (size_t i = 0; i < results.size(); ++i) {
    const Dims permutation = major_to_minor(attrs.result_layouts, i, call.types[i]);
    results[i] = builder.transpose(results[i], inverse_permutation(permutation));
  }
  return results;
}

}  // namespace

GraphPtr make_layouts_explicit(const GraphPtr& graph) { return expand_where(graph, &needs_layout, &lay_out); }

}  // namespace rabbet::passes
