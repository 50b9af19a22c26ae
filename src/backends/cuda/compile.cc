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

// Each rule may build the ops of those that follow it.
GraphPtr prepare(const GraphPtr& original, const Card& card) {
  GraphPtr graph = passes::compensate_scatters(original);
  const auto apply = [&](Op op, passes::Expander rule) {
    graph = passes::expand_where(graph, [op](const Node& node) { return node.op == op; }, rule);
  };
  // JAX's calls of LAPACK stay calls here, so only HLO that names one of Rabbet's own ops can have one.
  for_each_node(*graph, [](const Node& node) {
    if (is_linear_algebra(node.op)) throw unimplemented(node.location, "the CUDA back end has no {}", node.op);
  });
  apply(Op::Fft, &passes::fft_as_products);
  apply(Op::TopK, &passes::top_k_as_sort);
  apply(Op::SelectAndScatter, &passes::expand_select_and_scatter);
  apply(Op::Scatter, &rules::scatter);
  apply(Op::Sort, &rules::sort);
  apply(Op::Convolution, &rules::convolution);
  apply(Op::Dot, [&](Builder& builder, const Node& node) { return rules::dot(builder, node, card.has_blas); });
  apply(Op::Reduce, &rules::reduce);
  apply(Op::Scan, &rules::scan);
  apply(Op::Case, &rules::branch);
  // Weights that a loop leaves unchanged are laid out once, before it.
  return graph == original ? graph : passes::hoist_invariants(graph);
}

plan::ProgramPlan prepare_and_plan(Module& module, const Card& card) {
  const rabbet::Span span("compile", "plan");
  module.entry = prepare(passes::call_collectives(module.entry, module.grid), card);
  return plan::plan_program(module, plan::kGpu);
}

}  // namespace

Program compile(const Module& optimized, const Card& card, const runtime::CompileOptions& options) {
  if (card.capability < kLeastCapability) {
    throw unimplemented({}, "Rabbet generates code for sm_{} and later, but this GPU is sm_{}", kLeastCapability,
                        card.capability);
  }
  Module module = optimized;
  plan::ProgramPlan plan = prepare_and_plan(module, card);
  if (options.dump) options.dump("plan", [&] { return to_string(plan); });

  kernel::Lowered lowered;
  Program program = {.name = module.name, .steps = sequence(module, plan, lowered), .constants = plan.constants};
  program.workspace_bytes = plan.workspace_bytes;
  if (options.dump) options.dump("kernels", [&] { return to_string(lowered.program); });
  program.ptx = codegen::compile_ptx(lowered.program, card.capability,
                                     {.contract_floats = options.floats == runtime::FloatMode::Fast});
  if (options.dump) options.dump("ptx", [&] { return program.ptx; });
  return program;
}

}  // namespace rabbet::cuda
