#include "ir/builder.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ir/infer/rules.h"
#include "ir/value_table.h"

namespace rabbet {
namespace {

// Maps the values of a source graph to their replacements in a graph that is being built.
class ValueMap {
 public:
  explicit ValueMap(const Graph& source) : values_(source.value_count) {}

  void bind(Value from, Value to) { values_[from.id()] = to; }

  void bind(const Node& from, const Node& to) {
    for (int i = 0; i < std::ssize(from.types); ++i) bind(from.result(i), to.result(i));
  }

  Values operator()(const Values& from) const {
    Values to(from.size());
    for (size_t i = 0; i < from.size(); ++i) to[i] = values_[from[i].id()];
    return to;
  }

 private:
  Values values_;
};

class Rewriting {
 public:
  explicit Rewriting(NodeRewriter rewriter) : rewriter_(rewriter) {}

  GraphPtr rebuild(const GraphPtr& graph) {
    Builder builder(graph->name);
    ValueMap map(*graph);
    for (const Value parameter : graph->parameters) map.bind(*parameter.node, builder.copy(*parameter.node, {}));
    bool changed = false;
    for (const auto& node : graph->nodes) {
      if (node->op != Op::Parameter) changed |= rebuild(builder, map, *node);
    }
    return changed ? builder.finish(map(graph->results)) : graph;
  }

 private:
  // Returns whether the node was replaced or got other regions.
  bool rebuild(Builder& builder, ValueMap& map, const Node& node) {
    std::vector<GraphPtr> regions;
    for (const GraphPtr& region : node.regions) regions.push_back(rebuild_once(region));
    Values operands = map(node.operands);
    builder.set_location(node.location);
    const std::optional<Values> results = rewriter_(builder, node, operands, regions);
    if (!results) {
      const bool changed = regions != node.regions;
      map.bind(node, builder.copy(node, std::move(operands), std::move(regions)));
      return changed;
    }
    if (results->size() != node.types.size()) {
      throw bug("{} results stand for the {} of {}", results->size(), node.types.size(), node.op);
    }
    for (int i = 0; i < std::ssize(*results); ++i) map.bind(node.result(i), (*results)[i]);
    return true;
  }

  GraphPtr rebuild_once(const GraphPtr& region) {
    GraphPtr& rebuilt = rebuilt_[region.get()];
    if (!rebuilt) rebuilt = rebuild(region);
    return rebuilt;
  }

  NodeRewriter rewriter_;
  std::unordered_map<const Graph*, GraphPtr> rebuilt_;
};

bool may_merge(const Node& node, const std::vector<GraphPtr>& regions) {
  if (node.op == Op::Parameter || node.op == Op::Rng || has(node.op, kCollective)) return false;
  if (node.op == Op::CustomCall) return !node.has_effects();
  return std::none_of(regions.begin(), regions.end(),
                      [](const GraphPtr& region) { return region->has_effects || region->is_random; });
}

}  // namespace

struct Builder::State {
  std::string name;
  Location location;
  std::vector<std::unique_ptr<Node>> nodes;
  Values parameters;
  int value_count = 0;
  ValueTable table;

  void require_own(const Values& values) const {
    for (const Value value : values) {
      if (!value || static_cast<size_t>(value->id) >= nodes.size() || nodes[value->id].get() != value.node) {
        throw bug("the graph '{}' uses a value that is not its own", name);
      }
    }
  }

  // The node equal to `key`, which is made by `make` if there is none yet.
  template <typename Make>
  const Node& intern(const ValueTable::Key& key, const Make& make) {
    if (!may_merge(key.node, key.regions)) return append(make());
    const Node*& entry = table.entry(key);
    if (entry == nullptr) entry = &append(make());
    return *entry;
  }

  const Node& append(std::unique_ptr<Node> node) {
    for (const GraphPtr& region : node->regions) {
      if (region->nesting >= kMaxNesting) {
        throw invalid(node->location, "{}: calls and regions may nest at most {} deep", node->op, kMaxNesting);
      }
    }
    if (!node->location) node->location = location;
    node->id = static_cast<int>(nodes.size());
    node->first_value = value_count;
    value_count += static_cast<int>(node->types.size());
    if (node->op == Op::Parameter) number(*node);
    nodes.push_back(std::move(node));
    return *nodes.back();
  }

  // Parameters are numbered in the order in which they are added.
  void number(Node& parameter) {
    const auto* given = std::get_if<ParameterAttrs>(&*parameter.attributes);
    const ParameterAttrs next = {std::ssize(parameters)};
    if (given == nullptr || *given != next) parameter.attributes = next;
    parameters.push_back(parameter.result());
  }

  std::vector<bool> live_nodes(const Values& results) const {
    std::vector<bool> live(nodes.size(), false);
    for (const Value result : results) live[result->id] = true;
    for (size_t id = nodes.size(); id-- > 0;) {
      const Node& node = *nodes[id];
      if (!live[id] && node.op != Op::Parameter && !node.has_effects()) continue;
      live[id] = true;
      for (const Value operand : node.operands) live[operand->id] = true;
    }
    return live;
  }
};

Builder::Builder(std::string name) : state_(std::make_unique<State>()) { state_->name = std::move(name); }
Builder::~Builder() = default;
Builder::Builder(Builder&&) noexcept = default;
Builder& Builder::operator=(Builder&&) noexcept = default;

void Builder::set_location(Location location) { state_->location = std::move(location); }

const Node& Builder::add(Node node) {
  state_->require_own(node.operands);
  if (!node.location) node.location = state_->location;
  node.types = infer::result_types(node);
  return state_->intern({node, node.operands, node.regions}, [&] { return std::make_unique<Node>(std::move(node)); });
}

const Node& Builder::copy(const Node& node, Values operands) { return copy(node, std::move(operands), node.regions); }

const Node& Builder::copy(const Node& node, Values operands, std::vector<GraphPtr> regions) {
  state_->require_own(operands);
  return state_->intern({node, operands, regions}, [&] {
    return std::make_unique<Node>(
        Node{node.op, std::move(operands), node.types, node.attributes, std::move(regions), node.location});
  });
}

Values Builder::splice(const Graph& graph, const Values& arguments) {
  if (arguments.size() != graph.parameters.size()) {
    throw bug("'{}' takes {} arguments, got {}", graph.name, graph.parameters.size(), arguments.size());
  }
  ValueMap map(graph);
  for (size_t i = 0; i < arguments.size(); ++i) map.bind(graph.parameters[i], arguments[i]);
  for (const auto& node : graph.nodes) {
    if (node->op != Op::Parameter) map.bind(*node, copy(*node, map(node->operands)));
  }
  return map(graph.results);
}

GraphPtr Builder::finish(Values results) {
  state_->require_own(results);
  State state = std::exchange(*state_, {});
  const std::vector<bool> live = state.live_nodes(results);

  auto graph = std::make_shared<Graph>();
  graph->name = std::move(state.name);
  graph->parameters = std::move(state.parameters);
  graph->results = std::move(results);
  graph->nodes.reserve(state.nodes.size());
  for (std::unique_ptr<Node>& node : state.nodes) {
    if (!live[node->id]) continue;
    node->id = static_cast<int>(graph->nodes.size());
    node->first_value = graph->value_count;
    graph->value_count += static_cast<int>(node->types.size());
    graph->has_effects |= node->has_effects();
    graph->is_random |= node->is_random();
    for (const GraphPtr& region : node->regions) graph->nesting = std::max(graph->nesting, region->nesting + 1);
    graph->nodes.push_back(std::move(node));
  }
  return graph;
}

GraphPtr rewrite(const GraphPtr& graph, NodeRewriter rewriter) { return Rewriting(rewriter).rebuild(graph); }

}  // namespace rabbet
