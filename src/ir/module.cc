#include "ir/module.h"

#include <unordered_set>
#include <utility>

#include "ir/infer/rules.h"

namespace rabbet {
namespace {

class Verifier {
 public:
  void check(const Graph& graph) {
    if (!checked_.insert(&graph).second) return;
    int value_count = 0;
    size_t parameter_count = 0;
    for (int id = 0; id < std::ssize(graph.nodes); ++id) {
      const Node& node = *graph.nodes[id];
      if (node.id != id || node.first_value != value_count) {
        throw invalid(node.location, "{}: node {} of '{}' is misnumbered", node.op, id, graph.name);
      }
      value_count += static_cast<int>(node.types.size());
      if (node.op == Op::Parameter) check_parameter(graph, node, parameter_count++);
      check(graph, node);
    }
    if (value_count != graph.value_count || parameter_count != graph.parameters.size()) {
      throw invalid({}, "'{}' miscounts its values or parameters", graph.name);
    }
    for (const Value result : graph.results) {
      if (!is_defined(graph, result, std::ssize(graph.nodes))) {
        throw invalid({}, "'{}' returns a value that it does not define", graph.name);
      }
    }
  }

 private:
  static bool is_defined(const Graph& graph, Value value, int64_t before) {
    return value && 0 <= value->id && value->id < before && graph.nodes[value->id].get() == value.node &&
           0 <= value.index && value.index < std::ssize(value->types);
  }

  static void check_parameter(const Graph& graph, const Node& node, size_t number) {
    if (number >= graph.parameters.size() || graph.parameters[number] != node.result() ||
        std::cmp_not_equal(node.attrs<ParameterAttrs>().number, number)) {
      throw invalid(node.location, "parameter {} of '{}' is out of place", number, graph.name);
    }
  }

  void check(const Graph& graph, const Node& node) {
    for (const Value operand : node.operands) {
      if (!is_defined(graph, operand, node.id)) {
        throw invalid(node.location, "{}: an operand is not defined earlier in '{}'", node.op, graph.name);
      }
    }
    for (const GraphPtr& region : node.regions) check(*region);
    if (infer::result_types(node).size() != node.types.size()) {
      throw invalid(node.location, "{}: the results have no types", node.op);
    }
    if (node.has_effects() && !graph.has_effects) {
      throw invalid(node.location, "{}: has effects, but '{}' is said to have none", node.op, graph.name);
    }
  }

  std::unordered_set<const Graph*> checked_;
};

void check_aliases(const Module& module) {
  const Graph& entry = *module.entry;
  std::vector<bool> given(entry.parameters.size(), false);
  std::vector<bool> taken(entry.results.size(), false);
  for (const auto& [result, parameter] : module.aliases) {
    if (result < 0 || result >= std::ssize(taken) || parameter < 0 || parameter >= std::ssize(given)) {
      throw invalid({}, "result {} aliases parameter {}, but '{}' has {} results and {} parameters", result, parameter,
                    module.name, taken.size(), given.size());
    }
    if (taken[result] || given[parameter]) {
      throw invalid({}, "result {} or parameter {} of '{}' is in two aliases", result, parameter, module.name);
    }
    taken[result] = given[parameter] = true;
    const Value donor = entry.parameters[parameter];
    if (donor.type().bytes() != entry.results[result].type().bytes()) {
      throw invalid(donor->location, "result {} must be as large as parameter {}, which it aliases, got {} and {}",
                    result, parameter, entry.results[result].type(), donor.type());
    }
  }
}

void check_shardings(const Values& values, const std::vector<Port>& ports) {
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string fault = fault_in(ports[i].sharding, values[i].type().rank());
    if (!fault.empty()) throw invalid(values[i]->location, "{}", fault);
  }
}

}  // namespace

size_t count_leaves(const TupleTree& tree) {
  size_t count = tree.is_leaf ? 1 : 0;
  for (const TupleTree& child : tree.children) count += count_leaves(child);
  return count;
}

Module module_of(GraphPtr entry, std::string name) {
  Module module = {.name = std::move(name), .entry = std::move(entry)};
  module.parameters.resize(module.entry->parameters.size());
  module.parameter_trees.resize(module.parameters.size());
  module.results.resize(module.entry->results.size());
  if (module.results.size() != 1) module.result_tree = {false, std::vector<TupleTree>(module.results.size())};
  return module;
}

void verify(const Graph& graph) { Verifier().check(graph); }

void verify(const Module& module) {
  if (!module.entry) throw invalid({}, "the module '{}' has no entry", module.name);
  const Graph& entry = *module.entry;
  verify(entry);
  size_t parameter_leaves = 0;
  for (const TupleTree& tree : module.parameter_trees) parameter_leaves += count_leaves(tree);
  if (module.parameters.size() != entry.parameters.size() || parameter_leaves != entry.parameters.size() ||
      module.results.size() != entry.results.size() || count_leaves(module.result_tree) != entry.results.size()) {
    throw invalid({}, "the signature of '{}' does not describe its {} parameters and {} results", module.name,
                  entry.parameters.size(), entry.results.size());
  }
  check_aliases(module);
  check_shardings(entry.parameters, module.parameters);
  check_shardings(entry.results, module.results);
}

}  // namespace rabbet
