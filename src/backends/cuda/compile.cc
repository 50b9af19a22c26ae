#include "backends/cuda/compile.h"

#include "backends/cuda/compile/sequence.h"
#include "backends/cuda/prepare/rules.h"
#include "base/trace.h"
#include "codegen/codegen.h"
#include "passes/collectives.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace rabbet::cuda {
namespace {

constexpr int kLeastCapability = 80;

// Attention with smaller scores than this is not blocked: they cost a large card little memory, and more launches would
// only slow it.
constexpr int64_t kLeastBlockedScores = int64_t{256} << 20;
// In the gradient of pooling, each element checks the windows that cover it, if there are at most this many. With more,
// it becomes a scatter, which sorts.
constexpr int64_t kMostCoveringWindows = 64;

// Applies the rules of prepare/rules.h. The order matters, as a rule may build ops that later ones rewrite.
GraphPtr prepare(const GraphPtr& original, const Setup& setup) {
  GraphPtr graph = passes::expand_where(
      original, [](const Node& node) { return is_linear_algebra(node.op); }, &rules::factorisation);
  graph = rules::with_loops_by_lanes(passes::defer_to_last_trips(graph));
  graph = passes::attend_in_large_blocks(graph, kLeastBlockedScores);
  const auto apply = [&](Op op, auto rule, const auto&... arguments) {
    graph = passes::expand_where(
        graph, [op](const Node& node) { return node.op == op; },
        [&](Builder& builder, const Node& node) { return rule(builder, node, arguments...); });
  };
  apply(Op::Fft, &rules::fft, setup);
  apply(Op::Sort, &rules::sort);
  apply(Op::TopK, &rules::top_k);
  apply(Op::SelectAndScatter, &passes::expand_select_and_scatter, kMostCoveringWindows);
  apply(Op::Scatter, &rules::crowded_scatter);
  graph = passes::compensate_scatters(graph);
  apply(Op::Scatter, &rules::scatter);
  graph = passes::expand_where(graph, &rules::pays_in_phases, [](Builder& builder, const Node& node) {
    return Values{passes::convolve_in_phases(builder, node)};
  });
  apply(Op::Convolution, &rules::convolution, setup);
  graph = rules::with_library_products(graph, setup);
  apply(Op::Dot, &rules::dot, setup.card);
  graph = rules::with_reductions_in_parts(graph, setup.card);
  apply(Op::Scan, &rules::scan, setup.card);
  apply(Op::Case, &rules::branch);
  // Weights that a loop leaves unchanged are laid out once, before it.
  return graph == original ? graph : passes::hoist_invariants(graph);
}

plan::ProgramPlan prepare_and_plan(Module& module, const Setup& setup) {
  const rabbet::Span span("compile", "plan");
  module.entry = prepare(passes::call_collectives(module.entry, module.grid), setup);
  return plan::plan_program(module, plan::target_of(setup.card));
}

}  // namespace

Program compile(const Module& optimized, const Setup& setup, const runtime::CompileOptions& options) {
  const plan::Card& card = setup.card;
  if (card.capability < kLeastCapability) {
    throw unimplemented({}, "Rabbet generates code for sm_{} and later, but this GPU is sm_{}", kLeastCapability,
                        card.capability);
  }
  Module module = optimized;
  plan::ProgramPlan plan = prepare_and_plan(module, setup);
  if (options.dump) options.dump("plan", [&] { return to_string(plan); });

  kernel::Lowered lowered;
  Program program = {.name = module.name, .steps = sequence(module, plan, setup, lowered), .constants = plan.constants};
  program.workspace_bytes = plan.workspace_bytes;
  if (options.dump) options.dump("kernels", [&] { return to_string(lowered.program); });
  program.ptx =
      codegen::compile_ptx(lowered.program, card, {.contract_floats = options.floats == runtime::FloatMode::Fast});
  if (options.dump) options.dump("ptx", [&] { return program.ptx; });
  return program;
}

}  // namespace rabbet::cuda
