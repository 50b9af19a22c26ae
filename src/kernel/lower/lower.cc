#include "kernel/lower/lower.h"

#include "kernel/lower/graph.h"

namespace rabbet::kernel {

void lower(const plan::ProgramPlan& plan, const plan::Target& target, Lowered& lowered) {
  lowered.workspace_bytes = plan.workspace_bytes;
  lowered.program.avoids_assists = target.avoids_assists;
  lowered.program.keeps_nan_payloads = true;
  Procedure entry(plan, target, lowered);
  const Graph& graph = *plan.entry.graph;
  const int64_t parameters = std::ssize(graph.parameters);
  std::vector<Tiny> arguments(parameters);
  for (int64_t i = 0; i < parameters; ++i) {
    if (is_tiny(graph.parameters[i].type())) arguments[i].address = entry.argument(i);
  }
  for (const int64_t i : plan.overwritten) arguments[i] = {load_tiny(entry, graph.parameters[i].type(), arguments[i])};
  std::vector<Tiny> results = lower_graph(entry, plan.entry, std::move(arguments));

  // A result may be in the memory of a parameter that another still needs, so all are loaded before any is stored.
  const auto for_tiny_results = [&](FunctionRef<void(int64_t, const Type&)> visit) {
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      if (is_tiny(graph.results[i].type())) visit(i, graph.results[i].type());
    }
  };
  for_tiny_results([&](int64_t i, const Type& type) { results[i].elements = load_tiny(entry, type, results[i]); });
  for_tiny_results([&](int64_t i, const Type& type) {
    store_tiny(entry, type, results[i].elements, entry.argument(parameters + i));
  });

  std::unique_ptr<Function> function = entry.finish(entry.builder.integer(Scalar::I32, 0));
  function->cold = is_negligible(plan, entry.cycles);
  lowered.program.add_function(std::move(function));
}

}  // namespace rabbet::kernel
