#include "passes/pipeline.h"

#include <algorithm>

#include "base/trace.h"
#include "passes/passes.h"
#include "passes/rewriting.h"
#include "passes/simplify/simplifier.h"
#include "passes/stages.h"

namespace rabbet::passes {
namespace {

constexpr PassInfo kPasses[] = {{"expand-intrinsics", false},
                                {"expand-composites", false},
                                {"simplify", true},
                                {"inline-lapack", true},
                                {"expand-matrices", false},
                                {"lay-out", false},
                                {"lower-windows", false},
                                {"widen-accumulators", false},
                                {"hoist", true},
                                {"prune", true},
                                {"unroll-searches", true},
                                {"look-ahead", true}};

class Pipeline {
 public:
  Pipeline(GraphPtr graph, const Controls& controls) : graph_(std::move(graph)), controls_(controls) {}

  GraphPtr optimize() {
    run("expand-intrinsics", expand_intrinsics);
    run("expand-composites", expand_composites);
    run_sweep();
    const GraphPtr swept = graph_;
    // These look at what is around a node, or profit from its being simplified, so they come after calls are inlined.
    run("inline-lapack", [&](const GraphPtr& graph) { return replace_lapack(graph, controls_.matrices); });
    run("expand-matrices", [&](const GraphPtr& graph) { return expand_matrices(graph, controls_.matrices); });
    run("lay-out", make_layouts_explicit);
    run("lower-windows", lower_windows);
    run("widen-accumulators", widen_accumulators);
    const GraphPtr simplified = finish_simplifying(graph_ != swept);
    run("unroll-searches", unroll_searches);
    run("look-ahead", look_ahead);
    if (graph_ != simplified) simplify();
    return graph_;
  }

  GraphPtr simplify() {
    run_sweep();
    return finish_simplifying(false);
  }

 private:
  // A sweep of the simplifier tells each region what is known outside it, but finds a loop's invariant carries and
  // counters only after it has rebuilt the loop. So control flow takes a second sweep, as does a graph that was
  // `changed` after the first.
  GraphPtr finish_simplifying(bool changed) {
    const bool has_control_flow = any_node(*graph_, &is_control_flow);
    if (changed || has_control_flow) run_sweep();
    run("hoist", hoist_invariants, has_control_flow);
    run("prune", prune_control_flow, has_control_flow);
    return graph_;
  }

  bool is_enabled(std::string_view name) const { return std::ranges::count(controls_.disabled, name) == 0; }

  template <typename Pass>
  void run(std::string_view name, const Pass& pass, bool has_work = true) {
    if (has_work && is_enabled(name)) {
      const Span span("pass", name);
      graph_ = pass(graph_);
    }
    if (controls_.observer) controls_.observer(name, graph_);
  }

  // Back ends rely on the rest of a sweep, so only its rules can be disabled.
  void run_sweep() {
    const Span span("pass", "simplify");
    graph_ = sweep(graph_, /*has_rules=*/is_enabled("simplify"));
    if (controls_.observer) controls_.observer("simplify", graph_);
  }

  GraphPtr graph_;
  const Controls& controls_;
};

}  // namespace

std::span<const PassInfo> all_passes() { return kPasses; }

void require_optional(std::string_view pass) {
  std::vector<std::string_view> optional;
  for (const auto& [name, is_optional] : kPasses) {
    if (is_optional) optional.push_back(name);
  }
  if (std::ranges::count(optional, pass) > 0) return;
  throw invalid({}, "\"{}\" is not among the passes that can be disabled: {}", pass, join(optional, ", "));
}

GraphPtr simplify(const GraphPtr& graph) { return Pipeline(graph, {}).simplify(); }

GraphPtr optimize(const GraphPtr& graph, const Controls& controls) { return Pipeline(graph, controls).optimize(); }

GraphPtr optimize(const GraphPtr& graph) { return optimize(graph, {}); }

}  // namespace rabbet::passes
