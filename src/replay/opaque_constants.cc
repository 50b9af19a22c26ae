#include "replay/opaque_constants.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "passes/rewriting.h"

namespace rabbet::replay {
namespace {

bool hands_down(const Node& node) { return node.op == Op::Call || passes::is_control_flow(node); }

// Lambda-lifts constants into parameters. Each constant gets a number, and every list of those numbers is sorted.
class Lifter {
 public:
  const Dims& constants_in(const Graph& graph) {
    if (const auto found = lists_.find(&graph); found != lists_.end()) return found->second;
    Dims list;
    for (const auto& node : graph.nodes) {
      if (node->op == Op::Constant) {
        list.push_back(numbers_[node.get()] = std::ssize(values));
        values.push_back(node->attrs<Literal>());
      }
      for (const int64_t number : constants_below(*node)) list.push_back(number);
    }
    return lists_[&graph] = distinct(std::move(list));
  }

  // `graph` with a parameter for each of `constants`. A loop's body also returns them.
  GraphPtr lift(const Graph& graph, const Dims& constants, bool is_body) {
    GraphPtr& lifted = lifted_[{&graph, constants, is_body}];
    if (lifted) return lifted;
    Builder builder(graph.name);
    Values table(graph.value_count), extras;
    for (const Value parameter : graph.parameters) table[parameter.id()] = builder.parameter(parameter.type());
    for (const int64_t number : constants) extras.push_back(builder.parameter(values[number].type()));
    const auto extra = [&](int64_t number) {
      return extras[std::ranges::lower_bound(constants, number) - constants.begin()];
    };

    for (const auto& node : graph.nodes) {
      if (node->op == Op::Parameter) continue;
      const Dims below = constants_below(*node);
      if (node->op == Op::Constant) {
        table[node->first_value] = extra(numbers_.at(node.get()));
      } else if (below.empty()) {
        passes::copy_node(builder, *node, table);
      } else {
        Node wider = {.op = node->op, .operands = passes::looked_up(table, node->operands), .location = node->location};
        for (const int64_t number : below) wider.operands.push_back(extra(number));
        for (const GraphPtr& region : node->regions) {
          wider.regions.push_back(lift(*region, below, node->op == Op::While && !wider.regions.empty()));
        }
        const Node& added = builder.add(std::move(wider));
        for (const Value result : node->results()) table[result.id()] = added.result(result.index);
      }
    }
    Values results = passes::looked_up(table, graph.results);
    if (is_body) results.insert(results.end(), extras.begin(), extras.end());
    return lifted = builder.finish(std::move(results));
  }

  std::vector<Literal> values;

 private:
  static Dims distinct(Dims list) {
    std::ranges::sort(list);
    list.erase(std::unique(list.begin(), list.end()), list.end());
    return list;
  }

  Dims constants_below(const Node& node) {
    if (!hands_down(node)) return {};
    Dims list;
    for (const GraphPtr& region : node.regions) list = concatenated(list, constants_in(*region));
    return distinct(std::move(list));
  }

  std::unordered_map<const Node*, int64_t> numbers_;
  std::unordered_map<const Graph*, Dims> lists_;
  std::map<std::tuple<const Graph*, Dims, bool>, GraphPtr> lifted_;
};

}  // namespace

std::vector<Literal> make_constants_opaque(Module& module) {
  Lifter lifter;
  module.entry = lifter.lift(*module.entry, lifter.constants_in(*module.entry), /*is_body=*/false);
  module.parameters.resize(module.entry->parameters.size());
  module.parameter_trees.resize(module.parameter_trees.size() + lifter.values.size());
  return std::move(lifter.values);
}

}  // namespace rabbet::replay
