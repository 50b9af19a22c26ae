#include <algorithm>
#include <memory>
#include <unordered_map>

#include "passes/rewriting.h"
#include "passes/stages.h"

// Dead code elimination through loops and cases. Liveness spreads through all nested regions from one work list, so a
// carry that feeds only itself, or only dead carries of other loops, is found dead in linear time.

namespace rabbet::passes {
namespace {

// A graph in its place as a region of `owner`, a loop or case of the `parent` frame.
struct Frame {
  Frame(GraphPtr region, Frame* parent, const Node* owner)
      : graph(std::move(region)), parent(parent), owner(owner), live(graph->value_count), runs(graph->nodes.size()) {}

  GraphPtr graph;
  Frame* parent;
  const Node* owner;
  std::vector<bool> live;  // By value id. A loop's result is live if its carry is needed anywhere.
  std::vector<bool> runs;  // By node id.
  std::unordered_map<int, std::vector<std::unique_ptr<Frame>>> regions;  // By node id.
};

class Liveness {
 public:
  explicit Liveness(Frame& entry) {
    enter(entry);
    for (Value result : entry.graph->results) need(entry, result);
    while (!pending_.empty()) {
      const auto [frame, value] = pending_.back();
      pending_.pop_back();
      trace(*frame, value);
    }
  }

 private:
  void need(Frame& frame, Value x) {
    if (frame.live[x.id()]) return;
    frame.live[x.id()] = true;
    pending_.emplace_back(&frame, x);
  }

  void enter(Frame& frame) {
    if (!frame.graph->has_effects) return;
    for (const auto& node : frame.graph->nodes) {
      if (node->has_effects()) run(frame, *node);
    }
  }

  void run(Frame& frame, const Node& node) {
    if (frame.runs[node.id]) return;
    frame.runs[node.id] = true;
    if (!is_control_flow(node)) {
      for (Value operand : node.operands) need(frame, operand);
      return;
    }
    auto& regions = frame.regions[node.id];
    for (const GraphPtr& region : node.regions)
      enter(*regions.emplace_back(std::make_unique<Frame>(region, &frame, &node)));
    if (node.op == Op::While) need(*regions[0], node.regions[0]->results[0]);
    if (node.op == Op::Case) need(frame, node.operand(0));
  }

  void trace(Frame& frame, Value x) {
    run(frame, *x.node);
    if (x.op() == Op::Parameter && frame.owner) {
      const auto number = static_cast<int>(x->attrs<ParameterAttrs>().number);
      need(*frame.parent,
           frame.owner->op == Op::While ? frame.owner->result(number) : frame.owner->operand(number + 1));
    } else if (x.op() == Op::While) {
      need(frame, x->operand(x.index));
      need(*frame.regions[x->id][1], x->regions[1]->results[x.index]);
    } else if (x.op() == Op::Case) {
      for (const auto& branch : frame.regions[x->id]) need(*branch, branch->graph->results[x.index]);
    }
  }

  std::vector<std::pair<Frame*, Value>> pending_;
};

// The positions of the parameters and results that regions keep.
struct Signature {
  Dims parameters, results;
};

Signature signature_of(const Frame& frame, const Node& node) {
  Signature kept;
  for (int i = 0; i < std::ssize(node.types); ++i) {
    if (frame.live[node.first_value + i]) kept.results.push_back(i);
  }
  if (node.op == Op::While) return {kept.results, kept.results};
  for (int64_t i = 0; i + 1 < std::ssize(node.operands); ++i) {
    const auto uses = [&](const auto& branch) -> bool { return branch->live[branch->graph->parameters[i].id()]; };
    if (std::ranges::any_of(frame.regions.at(node.id), uses)) kept.parameters.push_back(i);
  }
  return kept;
}

GraphPtr rebuild(const Frame& frame, const Signature& kept);

// A loop or case with what it keeps.
struct Pruned {
  Signature kept;
  std::vector<GraphPtr> regions;
};

Pruned prune(const Frame& frame, const Node& node) {
  Pruned pruned{signature_of(frame, node)};
  for (const auto& region : frame.regions.at(node.id)) {
    const bool is_condition = node.op == Op::While && pruned.regions.empty();
    pruned.regions.push_back(rebuild(*region, {pruned.kept.parameters, is_condition ? Dims{0} : pruned.kept.results}));
  }
  return pruned;
}

void build_pruned(Builder& builder, const Node& node, Pruned pruned, Values& built) {
  const int64_t first_argument = node.op == Op::Case ? 1 : 0;
  Values operands(first_argument, built[node.operand(0).id()]);
  for (int64_t i : pruned.kept.parameters) operands.push_back(built[node.operand(first_argument + i).id()]);
  const Node& added = builder.add({.op = node.op,
                                   .operands = std::move(operands),
                                   .regions = std::move(pruned.regions),
                                   .location = node.location});
  int next = 0;
  for (int64_t i : pruned.kept.results) built[node.first_value + i] = added.result(next++);
}

GraphPtr rebuild(const Frame& frame, const Signature& kept) {
  const Graph& graph = *frame.graph;
  bool changes = kept.parameters.size() != graph.parameters.size() || kept.results.size() != graph.results.size();
  std::unordered_map<int, Pruned> pruned;
  for (const auto& entry : frame.regions) {
    const Node& node = *graph.nodes[entry.first];
    changes |= (pruned[node.id] = prune(frame, node)).regions != node.regions;
  }
  if (!changes) return frame.graph;

  Builder builder(graph.name);
  Values built(graph.value_count);
  for (int64_t i : kept.parameters) built[graph.parameters[i].id()] = builder.parameter(graph.parameters[i].type());
  for (const auto& node : graph.nodes) {
    if (!frame.runs[node->id] || node->op == Op::Parameter) continue;
    if (is_control_flow(*node) && pruned[node->id].regions != node->regions) {
      build_pruned(builder, *node, std::move(pruned[node->id]), built);
    } else {
      copy_node(builder, *node, built);
    }
  }
  Values results;
  for (int64_t i : kept.results) results.push_back(built[graph.results[i].id()]);
  return builder.finish(std::move(results));
}

}  // namespace

GraphPtr prune_control_flow(const GraphPtr& graph) {
  Frame entry(graph, nullptr, nullptr);
  const Liveness liveness(entry);
  return rebuild(entry, {all_axes(std::ssize(graph->parameters)), all_axes(std::ssize(graph->results))});
}

}  // namespace rabbet::passes
