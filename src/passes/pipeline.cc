#include "passes/passes.h"
#include "passes/rewriting.h"
#include "passes/simplify/simplifier.h"
#include "passes/stages.h"

namespace rabbet::passes {
namespace {

// A sweep tells each region what is known outside it, but learns which carries never change, and which count, only on
// its way out. So control flow takes a second sweep, as does a graph that was `changed` after the first.
GraphPtr finish_simplifying(const GraphPtr& swept, bool changed) {
  if (!any_node(*swept, &is_control_flow)) return changed ? sweep(swept) : swept;
  return prune_control_flow(hoist_invariants(sweep(swept)));
}

}  // namespace

GraphPtr simplify(const GraphPtr& graph) { return finish_simplifying(sweep(graph), false); }

GraphPtr optimize(const GraphPtr& graph) {
  const GraphPtr swept = sweep(expand_composites(expand_intrinsics(graph)));
  // These look at what is around a node, or profit from its being simplified, so they come after calls are inlined.
  GraphPtr lowered = inline_small_lapack(swept);
  lowered = make_layouts_explicit(lowered);
  lowered = lower_windows(lowered);
  lowered = widen_accumulators(lowered);
  const GraphPtr simplified = finish_simplifying(lowered, lowered != swept);
  const GraphPtr blocked = look_ahead(simplified);
  return blocked == simplified ? simplified : simplify(blocked);
}

}  // namespace rabbet::passes
