#include "passes/rewriting.h"

#include <algorithm>
#include <unordered_set>

namespace rabbet::passes {

bool any_node(const Graph& graph, NodeFilter filter) {
  std::unordered_set<const Graph*> seen;
  std::vector<const Graph*> pending{&graph};
  while (!pending.empty()) {
    const Graph& next = *pending.back();
    pending.pop_back();
    for (const auto& node : next.nodes) {
      if (filter(*node)) return true;
      for (const GraphPtr& region : node->regions) {
        if (seen.insert(region.get()).second) pending.push_back(region.get());
      }
    }
  }
  return false;
}

GraphPtr expand_where(const GraphPtr& graph, NodeFilter filter, Expander expand) {
  if (!any_node(*graph, filter)) return graph;
  return rewrite(graph,
                 [&](Builder& builder, const Node& node, const Values& operands,
                     const std::vector<GraphPtr>& regions) -> std::optional<Values> {
                   if (!filter(node)) return std::nullopt;
                   builder.set_location(node.location);
                   return expand(builder, respecified(node, operands, regions));
                 });
}

Node respecified(const Node& node, Values operands, std::vector<GraphPtr> regions) {
  return {.op = node.op,
          .operands = std::move(operands),
          .types = node.types,
          .attributes = node.attributes,
          .regions = std::move(regions),
          .location = node.location};
}

Values looked_up(const Values& table, const Values& values) {
  Values found(values.size());
  std::ranges::transform(values, found.begin(), [&](Value value) { return table[value.id()]; });
  return found;
}

void copy_node(Builder& builder, const Node& node, Values& table) {
  const Node& copy = builder.copy(node, looked_up(table, node.operands));
  for (int i = 0; i < std::ssize(node.types); ++i) table[node.first_value + i] = copy.result(i);
}

GraphPtr vectorized(const Graph& region, const Dims& dims) {
  Builder builder(region.name);
  Values arrays(region.value_count);
  for (Value parameter : region.parameters) arrays[parameter.id()] = builder.parameter({parameter.element(), dims});
  for (const auto& node : region.nodes) {
    if (node->op == Op::Parameter) continue;
    const bool is_lifted = node->op == Op::Constant || node->op == Op::Call || has(node->op, kElementwise);
    if (!is_lifted || (node->op != Op::Call && node->type().rank() != 0)) return nullptr;

    Values operands = looked_up(arrays, node->operands);
    if (node->op == Op::Constant) {
      arrays[node->first_value] = builder.splat(dims, node->attrs<Literal>());
    } else if (node->op == Op::Call) {
      const GraphPtr callee = vectorized(*node->regions[0], dims);
      if (!callee) return nullptr;
      std::ranges::copy(builder.splice(*callee, operands), arrays.begin() + node->first_value);
    } else {
      Node lifted = respecified(*node, std::move(operands), {});
      lifted.types[0].dims = dims;
      arrays[node->first_value] = builder.add(std::move(lifted)).result();
    }
  }
  return builder.finish(looked_up(arrays, region.results));
}

Dims positions_in(const Dims& among, const Dims& axes) {
  Dims positions;
  for (int64_t axis : axes) positions.push_back(std::ranges::find(among, axis) - among.begin());
  return positions;
}

}  // namespace rabbet::passes
