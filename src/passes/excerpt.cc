#include "passes/excerpt.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "passes/rewriting.h"

namespace rabbet::passes {

Excerpt excerpt_of(const Graph& graph, const Values& results, FunctionRef<bool(const Node&)> is_outside) {
  const auto is_inside = [&](const Node& node) {
    return node.op != Op::Parameter &&
           (!is_outside(node) || (!node.types.empty() && splat_of(node.result()) != nullptr));
  };
  std::vector<bool> is_needed(graph.value_count), is_kept(graph.nodes.size());
  const auto need = [&](const Values& values) {
    for (const Value value : values) is_needed[value.id()] = is_kept[value->id] = true;
  };
  need(results);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (is_kept[(*node)->id] && is_inside(**node)) need((*node)->operands);
  }

  Builder builder("excerpt");
  Values table(graph.value_count), inputs;
  for (const auto& node : graph.nodes) {
    if (is_kept[node->id] && is_inside(*node)) {
      copy_node(builder, *node, table);
      continue;
    }
    for (const Value value : node->results()) {
      if (is_needed[value.id()]) table[value.id()] = builder.parameter(inputs.emplace_back(value).type());
    }
  }
  return {builder.finish(looked_up(table, results)), std::move(inputs)};
}

Excerpt excerpt_of(const Graph& graph, const Values& results, int first) {
  return excerpt_of(graph, results, [&](const Node& node) { return node.id < first; });
}

Excerpt exclusive_cone(const Values& results, const std::vector<int>& uses, FunctionRef<bool(const Node&)> may_join) {
  struct Entry {
    const Node* node = nullptr;
    int uses = 0;  // How many of the node's uses are inside the cone.
    bool is_inside = false;
  };
  // Latest first, so that each node is decided after all its readers.
  std::map<int, Entry, std::greater<>> entries;
  const auto read = [&](Value x) { ++entries.try_emplace(x->id, Entry{x.node}).first->second.uses; };
  std::ranges::for_each(results, read);
  for (auto& [id, entry] : entries) {
    const Node& node = *entry.node;
    const auto first = uses.begin() + node.first_value;
    const bool is_free = node.op == Op::Iota || node.op == Op::Broadcast || splat_of(node.result()) != nullptr;
    const bool is_exclusive = entry.uses == std::accumulate(first, first + std::ssize(node.types), 0);
    entry.is_inside = node.op != Op::Parameter && node.op != Op::Constant && !node.has_effects() &&
                      (is_free || is_exclusive) && may_join(node);
    entry.is_inside |= splat_of(node.result()) != nullptr;
    if (entry.is_inside) std::ranges::for_each(node.operands, read);
  }

  Builder builder("cone");
  Values inputs;
  std::unordered_map<int, Value> copies;
  const auto copies_of = [&](Values values) {
    for (Value& x : values) {
      Value& copy = copies[x.id()];
      if (!copy) copy = builder.parameter(inputs.emplace_back(x).type());
      x = copy;
    }
    return values;
  };
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    const Node& node = *entry->second.node;
    if (!entry->second.is_inside) continue;
    for (const Value x : builder.copy(node, copies_of(node.operands)).results()) copies[node.first_value + x.index] = x;
  }
  GraphPtr graph = builder.finish(copies_of(results));
  return {std::move(graph), std::move(inputs)};
}

GraphPtr holder_of(const Node& node) {
  Builder builder;
  Values operands;
  for (const Value operand : node.operands) operands.push_back(builder.parameter(operand.type()));
  return builder.finish(builder.copy(node, std::move(operands)).results());
}

}  // namespace rabbet::passes
