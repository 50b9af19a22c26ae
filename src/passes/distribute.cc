#include "passes/distribute.h"

#include "base/trace.h"
#include "passes/collectives.h"
#include "passes/partition/localize.h"
#include "passes/passes.h"
#include "passes/rewriting.h"
#include "passes/stages.h"

namespace rabbet::passes {
namespace {

bool is_boundary(const Node& node) { return node.op == Op::ToLocal || node.op == Op::ToGlobal; }

bool is_on_one_partition(const Node& node) {
  return node.op == Op::CustomCall && node.attrs<CustomCallAttrs>().partition >= 0;
}

bool is_inspection(const Node& node) {
  return node.op == Op::CustomCall && node.attrs<CustomCallAttrs>().target == "InspectSharding";
}

void check_count(const Sharding& sharding, const Grid& grid, const Location& where) {
  if (sharding.devices.empty() || std::ssize(sharding.devices) == grid.partitions) return;
  throw invalid(where, "a sharding is for {} partitions, but the program has {}", sharding.devices.size(),
                grid.partitions);
}

GraphPtr without_annotations(const GraphPtr& graph, const Grid& grid) {
  return expand_where(
      graph, [](const Node& node) { return has(node.op, kAnnotation); },
      [&](Builder&, const Node& node) {
        if (is_boundary(node)) check_count(node.attrs<Sharding>(), grid, node.location);
        return node.operands;
      });
}

Module without_shardings(Module module) {
  for (Port& port : module.parameters) port.sharding = {};
  for (Port& port : module.results) port.sharding = {};
  module.entry = without_annotations(module.entry, module.grid);
  return module;
}

// All the module's shardings. Those that the partitioner must obey come first, and those that are only hints last.
std::vector<const Sharding*> shardings_in(const Module& module) {
  std::vector<const Sharding*> binding, preferences;
  const auto add = [&](std::vector<const Sharding*>& list, const Sharding& sharding, const Location& where) {
    check_count(sharding, module.grid, where);
    if (!sharding.devices.empty()) list.push_back(&sharding);
  };
  for_each_node(*module.entry, [&](const Node& node) {
    if (has(node.op, kAnnotation))
      add(is_boundary(node) ? binding : preferences, node.attrs<Sharding>(), node.location);
  });
  for (const Port& port : module.parameters) add(binding, port.sharding, {});
  for (const Port& port : module.results) add(binding, port.sharding, {});
  binding.insert(binding.end(), preferences.begin(), preferences.end());
  return binding;
}

// Inlines calls, as two calls of one function may be sharded differently. Annotations are removed from all regions but
// those of loops and branches.
GraphPtr prepared(const GraphPtr& graph, const Grid& grid) {
  return rewrite(graph,
                 [&](Builder& builder, const Node& node, const Values& operands,
                     std::vector<GraphPtr> regions) -> std::optional<Values> {
                   if (node.op == Op::Call) return builder.splice(*regions[0], operands);
                   if (is_inspection(node) && node.types.size() == 1 && types_of(operands) == node.types) {
                     CustomCallAttrs attrs = node.attrs<CustomCallAttrs>();
                     attrs.target = kInspection;
                     return builder.add({Op::CustomCall, operands, node.types, std::move(attrs)}).results();
                   }
                   if (regions.empty() || is_control_flow(node)) return std::nullopt;
                   for (GraphPtr& region : regions) region = without_annotations(region, grid);
                   return builder.copy(node, operands, std::move(regions)).results();
                 });
}

Module partitioned(Module module, const Observers& observers) {
  const std::vector<const Sharding*> shardings = shardings_in(module);
  const auto needs_partitioner = [](const Node& node) { return is_on_one_partition(node) || is_inspection(node); };
  if (shardings.empty() && !any_node(*module.entry, needs_partitioner)) return without_shardings(std::move(module));
  const Span span("pass", "partition");
  const Digits digits(module.grid.partitions, shardings);
  // The partitioner's collectives are never removed as dead code, so dead code is removed before it runs.
  module.entry = prune_control_flow(expand_intrinsics(prepared(module.entry, module.grid)));
  const Propagation propagation = propagate(module, digits);
  return localize(std::move(module), propagation, digits, observers);
}

}  // namespace

Module distribute(Module module, const Grid& grid, const Observers& observers) {
  if (module.is_local) return module;
  module.grid = grid;
  module = grid.partitions == 1 ? without_shardings(std::move(module)) : partitioned(std::move(module), observers);
  module.entry = make_collectives_plain(module.entry, grid);
  module.is_local = true;
  std::erase_if(module.aliases, [&](const Alias& alias) {
    return module.entry->parameters[alias.operand].type().bytes() != module.entry->results[alias.result].type().bytes();
  });
  return module;
}

}  // namespace rabbet::passes
