#include "replay/excerpt.h"

#include "passes/rewriting.h"

namespace rabbet::replay {

Excerpt excerpt_of(const Graph& graph, const Values& results, int first) {
  const auto is_inside = [&](const Node& node) {
    return node.op != Op::Parameter &&
           (node.id >= first || (!node.types.empty() && splat_of(node.result()) != nullptr));
  };
  std::vector<bool> is_needed(graph.value_count), is_kept(graph.nodes.size());
  const auto need = [&](const Values& values) {
    for (const Value value : values) is_needed[value.id()] = is_kept[value->id] = true;
  };
  need(results);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (is_kept[(*node)->id] && is_inside(**node)) need((*node)->operands);
  }

  Builder builder(graph.name);
  Values table(graph.value_count), inputs;
  for (const auto& node : graph.nodes) {
    if (is_kept[node->id] && is_inside(*node)) {
      passes::copy_node(builder, *node, table);
      continue;
    }
    for (const Value value : node->results()) {
      if (is_needed[value.id()]) table[value.id()] = builder.parameter(inputs.emplace_back(value).type());
    }
  }
  return {builder.finish(passes::looked_up(table, results)), std::move(inputs)};
}

}  // namespace rabbet::replay
