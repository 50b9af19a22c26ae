#include "passes/rewriting.h"

#include <algorithm>

namespace rabbet::passes {
namespace {

using Offer = FunctionRef<std::optional<Values>(Builder&, const Node&, const Surroundings&)>;

std::vector<bool> invariant_values(const Graph& body) {
  std::vector<bool> is_invariant(body.value_count);
  for (const auto& node : body.nodes) {
    const bool holds = node->op == Op::Parameter
                           ? passes_through(body, node->attrs<ParameterAttrs>().number)
                           : !node->has_effects() && node->op != Op::Barrier &&
                                 std::ranges::all_of(node->operands, [&](Value x) { return is_invariant[x.id()]; });
    std::fill_n(is_invariant.begin() + node->first_value, node->types.size(), holds);
  }
  return is_invariant;
}

GraphPtr expand_within(const GraphPtr& graph, const Node* owner, NodeFilter filter, Offer expand) {
  if (!any_node(*graph, filter)) return graph;
  const bool is_body = owner != nullptr && owner->op == Op::While && graph == owner->regions[1];
  const std::vector<bool> is_invariant = is_body ? invariant_values(*graph) : std::vector<bool>(graph->value_count);
  const std::vector<int> uses = count_uses(*graph);
  Builder builder(graph->name);
  Values table(graph->value_count);
  for (const Value parameter : graph->parameters) copy_node(builder, *parameter.node, table);
  bool has_changed = false;
  for (const auto& node : graph->nodes) {
    if (node->op == Op::Parameter) continue;
    builder.set_location(node->location);
    std::optional<Values> results;
    if (filter(*node)) results = expand(builder, *node, {*graph, uses, is_invariant, table});
    has_changed |= results.has_value();
    if (!results) {
      std::vector<GraphPtr> regions = node->regions;
      if (is_control_flow(*node) || node->op == Op::ForAll) {
        for (GraphPtr& region : regions) region = expand_within(region, node.get(), filter, expand);
      }
      has_changed |= regions != node->regions;
      results = builder.copy(*node, looked_up(table, node->operands), std::move(regions)).results();
    }
    std::ranges::copy(*results, table.begin() + node->first_value);
  }
  return has_changed ? builder.finish(looked_up(table, graph->results)) : graph;
}

}  // namespace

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

GraphPtr expand_outermost(const GraphPtr& graph, NodeFilter filter, Offer expand) {
  return expand_within(graph, nullptr, filter, expand);
}

Node respecified(const Node& node, Values operands, std::vector<GraphPtr> regions) {
  return {.op = node.op,
          .operands = std::move(operands),
          .types = node.types,
          .attributes = node.attributes,
          .regions = std::move(regions),
          .location = node.location};
}

Node shrunk(const Node& node, Values operands, std::vector<Type> types) {
  Node local = respecified(node, std::move(operands), node.regions);
  local.types = std::move(types);
  const auto shrink = [&](Dims& sizes) {
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      sizes[axis] = std::min(sizes[axis], local.operand(0).dims()[axis]);
  };
  if (node.op == Op::Slice) {
    SliceAttrs attrs = node.attrs<SliceAttrs>();
    shrink(attrs.limits);
    local.attributes = std::move(attrs);
  } else if (node.op == Op::Gather) {
    GatherAttrs attrs = node.attrs<GatherAttrs>();
    shrink(attrs.slice_sizes);
    local.attributes = std::move(attrs);
  }
  return local;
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
