#include "backends/cpu/prepare.h"

#include "backends/cpu/prepare/rules.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace rabbet::cpu {
namespace {

bool has_rule(Op op) {
  return op == Op::Convolution || op == Op::Dot || op == Op::Reduce || op == Op::SelectAndScatter;
}

GraphPtr without_holes(const GraphPtr& graph) {
  return passes::expand_where(graph, &rules::pays_in_phases, [](Builder& builder, const Node& node) {
    return Values{passes::convolve_in_phases(builder, node)};
  });
}

}  // namespace

GraphPtr prepare(const GraphPtr& graph, const plan::Target& target) {
  const GraphPtr prepared = rewrite(without_holes(graph),
                                    [&](Builder& builder, const Node& original, const Values& operands,
                                        const std::vector<GraphPtr>& regions) -> rules::Replacement {
                                      if (!has_rule(original.op)) return std::nullopt;
                                      Node node = original;
                                      node.operands = operands;
                                      node.regions = regions;
                                      switch (node.op) {
                                        case Op::Convolution: return rules::convolution(builder, node, target);
                                        case Op::Dot: return rules::dot(builder, node, target);
                                        case Op::Reduce: return rules::reduce(builder, node);
                                        default: return passes::expand_select_and_scatter(builder, node);
                                      }
                                    });
  // Weights that a loop leaves unchanged are laid out once, before it.
  return prepared == graph ? graph : passes::hoist_invariants(prepared);
}

}  // namespace rabbet::cpu
