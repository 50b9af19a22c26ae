#include "backends/cpu/prepare.h"

#include "backends/cpu/prepare/rules.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace rabbet::cpu {
namespace {

bool has_rule(const Node& node) {
  return node.op == Op::Convolution || node.op == Op::Dot || node.op == Op::Scan || node.op == Op::SelectAndScatter;
}

GraphPtr with_better_loops(GraphPtr graph, const plan::Target& target) {
  const passes::Core core = {target.vector_bytes, target.l2_bytes};
  graph = passes::defer_to_last_trips(graph);
  graph = passes::slice_batched_loops(graph, core);
  graph = passes::tile_stencils(graph, core);
  return passes::skip_untaken_branches(graph, core);
}

GraphPtr without_holes(const GraphPtr& graph) {
  return passes::expand_where(graph, &rules::pays_in_phases, [](Builder& builder, const Node& node) {
    return Values{passes::convolve_in_phases(builder, node)};
  });
}

GraphPtr with_patches(const GraphPtr& graph, const plan::Target& target) {
  return passes::expand_where(
      graph, [&](const Node& node) { return rules::pays_as_product(node, target); }, &rules::as_product);
}

GraphPtr with_bf16_passes(const GraphPtr& graph, const plan::Target& target) {
  return passes::expand_where(
      graph, [&](const Node& node) { return rules::pays_in_bf16_passes(node, target); }, &rules::in_bf16_passes);
}

GraphPtr with_better_nests(const GraphPtr& graph, const plan::Target& target, bool shares_constants) {
  return passes::expand_where(graph, &has_rule, [&](Builder& builder, const Node& node) -> rules::Replacement {
    switch (node.op) {
      case Op::Convolution: return rules::convolution(builder, node, target);
      case Op::Dot: {
        const rules::Replacement packed =
            shares_constants ? rules::gemm_of_constant(builder, node, target) : std::nullopt;
        return packed ? packed : rules::dot(builder, node, target);
      }
      case Op::Scan: return rules::scan(builder, node);
      default: return passes::expand_select_and_scatter(builder, node);
    }
  });
}

}  // namespace

GraphPtr prepare(const GraphPtr& graph, const plan::Target& target, bool shares_constants) {
  const GraphPtr scattered =
      passes::compensate_scatters(rules::without_serial_scatters(with_better_loops(graph, target)));
  // Thresholds on the bytes of attention scores. Above the first, they would overflow a typical last-level cache. Above
  // the second, they take milliseconds to compute, which justifies compiling more code.
  const GraphPtr blocked =
      passes::attend_in_blocks(scattered, 64 * target.l2_bytes, std::min<int64_t>(64 * target.l2_bytes, 8 << 20));
  const GraphPtr products = with_patches(without_holes(with_bf16_passes(blocked, target)), target);
  // Reductions are split last, as splitting a product (split-K) adds a reduction to combine its parts.
  const GraphPtr prepared = rules::with_reductions_in_parts(with_better_nests(products, target, shares_constants));
  // LICM, so that weights that a loop does not change are packed once, before it.
  return prepared == graph ? graph : passes::hoist_invariants(prepared);
}

}  // namespace rabbet::cpu
