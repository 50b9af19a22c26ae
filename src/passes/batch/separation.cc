#include "passes/batch/separation.h"

#include <algorithm>
#include <deque>

#include "passes/partition/factors.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// Propagates the batch axis from value to value, through ops in both directions, and into and out of regions.
class Prover {
 public:
  Prover(Value seed, int64_t lanes, const MaskCopies& copies) : seed_(seed), lanes_(lanes), copies_(copies) {}

  bool prove(Separation& proof, const Graph& graph, int64_t axis, bool parameters_vary) {
    Scope& scope = enter(proof, graph, std::vector(graph.parameters.size(), parameters_vary));
    return describe(scope) && seed_place_.scope != nullptr && follow(seed_place_, axis) && masks_hold();
  }

  const Node* find_inseparable(const Graph& graph) {
    Separation proof;
    if (!describe(enter(proof, graph, std::vector(graph.parameters.size(), true)))) return latest_;
    for (Scope& scope : scopes_) scope.proof.varies.assign(scope.proof.varies.size(), true);
    for (Scope& scope : scopes_) {
      for (const auto& node : scope.proof.graph->nodes) {
        for (const Value value : node->results()) {
          for (int64_t axis = 0; axis < value.type().rank(); ++axis) {
            latest_ = node.get();
            if (value.type().size() > 0 && value.dims()[axis] % lanes_ == 0 && !follow({&scope, value}, axis))
              return latest_;
          }
        }
      }
    }
    return masks_hold() ? nullptr : latest_;
  }

 private:
  struct Scope {
    Separation& proof;
    std::vector<int> uses;
    std::vector<std::vector<const Node*>> readers;  // By value.
    std::vector<std::vector<size_t>> ties;          // By value.
    // Set only for a loop's condition: the scope around the loop, the loop, and the `any` of its mask.
    Scope* outer = nullptr;
    const Node *loop = nullptr, *any = nullptr;
  };

  struct Place {
    Scope* scope = nullptr;
    Value value;
  };

  // Values that are the same array inside and outside a region, and so share their batch axis. That axis is recorded at
  // positions `entries` of `use->axes`.
  struct Tie {
    std::vector<Place> places;
    Separation::Use* use = nullptr;
    Dims entries;
  };

  Scope& enter(Separation& proof, const Graph& graph, const std::vector<bool>& parameter_varies) {
    const size_t count = graph.value_count;
    proof = {&graph, Dims(count, kWhole), std::vector<bool>(count), std::vector<Separation::Use>(graph.nodes.size())};
    for (size_t i = 0; i < graph.parameters.size(); ++i) proof.varies[graph.parameters[i].id()] = parameter_varies[i];
    Scope& scope = scopes_.emplace_back(Scope{proof, count_uses(graph)});
    scope.readers.resize(count);
    scope.ties.resize(count);
    return scope;
  }

  bool follow(Place seed, int64_t axis) {
    if (!assign(seed, axis)) return false;
    while (!pending_.empty()) {
      const Place place = pending_.back();
      pending_.pop_back();
      if (!spread(place)) return false;
    }
    return true;
  }

  bool masks_hold() {
    return std::ranges::all_of(masked_loops_, [&](const auto& loop) {
      const auto& [scope, node] = loop;
      latest_ = node;
      return lanes_hold_when_done(*node, std::span(scope->uses).subspan(node->first_value, node->types.size()),
                                  copies_);
    });
  }

  bool describe(Scope& scope) {
    std::vector<bool>& varies = scope.proof.varies;
    for (const auto& node : scope.proof.graph->nodes) {
      if (node.get() == seed_.node) seed_place_ = {&scope, seed_};
      if (node->op == Op::Parameter) continue;
      latest_ = node.get();
      // The handlers of custom calls need not be thread-safe.
      if (node->has_effects() || node->op == Op::CustomCall || node->op == Op::AfterAll) return false;
      const bool has_regions = is_control_flow(*node);
      const bool reads_varying = std::ranges::any_of(node->operands, [&](Value x) { return varies[x.id()]; });
      std::fill_n(varies.begin() + node->first_value, node->types.size(), has_regions || reads_varying);
      if (has_regions || node->op == Op::Barrier) {
        if (!describe_boundaries(scope, *node)) return false;
      } else {
        for (const Value operand : node->operands) scope.readers[operand.id()].push_back(node.get());
      }
    }
    return true;
  }

  bool describe_boundaries(Scope& scope, const Node& node) {
    Separation::Use& use = scope.proof.nodes[node.id];
    const int64_t operands = std::ssize(node.operands), first = node.op == Op::Case ? 1 : 0;
    use.axes.assign(operands + node.types.size(), kWhole);
    use.regions.resize(node.regions.size());
    std::vector<bool> varies;
    for (int64_t i = first; i < operands; ++i) {
      const bool changes = node.op == Op::While && !passes_through(*node.regions[1], i);
      varies.push_back(changes || scope.proof.varies[node.operand(i).id()]);
      if (node.op != Op::Case) scope.proof.varies[node.first_value + i] = varies.back();
    }
    std::vector<Scope*> regions;
    for (size_t i = 0; i < node.regions.size(); ++i) {
      regions.push_back(&enter(use.regions[i], *node.regions[i], varies));
      if (!describe(*regions.back())) return false;
    }
    if (node.op == Op::While) {
      regions[0]->outer = &scope;
      regions[0]->loop = &node;
      regions[0]->any = any_of_mask(node);
    }

    for (int64_t i = first; i < operands; ++i) {
      Tie tie = {{{&scope, node.operand(i)}}, &use, {i}};
      for (Scope* region : regions) tie.places.push_back({region, region->proof.graph->parameters[i - first]});
      if (node.op != Op::Case) add_result(tie, scope, node, i, std::span(regions).subspan(regions.size() / 2));
      add(std::move(tie));
    }
    for (int64_t i = 0; i < std::ssize(node.types) && node.op == Op::Case; ++i) {
      Tie tie = {.use = &use};
      add_result(tie, scope, node, i, regions);
      add(std::move(tie));
    }
    return true;
  }

  static void add_result(Tie& tie, Scope& scope, const Node& node, int64_t i, std::span<Scope* const> makers) {
    tie.places.push_back({&scope, node.result(static_cast<int>(i))});
    tie.entries.push_back(std::ssize(node.operands) + i);
    for (Scope* region : makers) tie.places.push_back({region, region->proof.graph->results[i]});
  }

  void add(Tie tie) {
    for (const auto [scope, value] : tie.places) scope->ties[value.id()].push_back(ties_.size());
    ties_.push_back(std::move(tie));
  }

  bool assign(Place place, int64_t axis) {
    Separation& proof = place.scope->proof;
    int64_t& known = proof.axes[place.value.id()];
    if (!proof.varies[place.value.id()] || known == axis) return true;
    if (known != kWhole) return false;
    known = axis;
    pending_.push_back(place);
    return true;
  }

  bool spread(Place place) {
    const auto [scope, value] = place;
    const int64_t axis = scope->proof.axes[value.id()];
    for (const size_t number : scope->ties[value.id()]) {
      const Tie& tie = ties_[number];
      for (const int64_t entry : tie.entries) tie.use->axes[entry] = axis;
      if (!std::ranges::all_of(tie.places, [&](Place other) { return assign(other, axis); })) return false;
    }
    const bool is_tied = value.op() == Op::Parameter || value.op() == Op::Barrier || is_control_flow(*value.node);
    if (!is_tied && !meet(*scope, *value.node, value->operands.size() + value.index, axis)) return false;
    for (const Node* reader : scope->readers[value.id()]) {
      for (size_t i = 0; i < reader->operands.size(); ++i) {
        if (reader->operand(i) == value && !meet(*scope, *reader, i, axis)) return false;
      }
    }
    return true;
  }

  // Given the batch at `axis` of one of the node's arrays, assigns its axis in the others. Fails unless that axis is a
  // factor of the op (partition/factors.h) that every result keeps.
  bool meet(Scope& scope, const Node& node, size_t array, int64_t axis) {
    latest_ = &node;
    if (node.op == Op::Iota) return axis != node.attrs<AxisAttrs>().axis;
    Dims& axes = scope.proof.nodes[node.id].axes;
    if (!axes.empty()) return axes[array] == axis;
    if (&node == scope.any) {
      axes = {axis, kWhole, kWhole};
      masked_loops_.emplace_back(scope.outer, scope.loop);
      return true;
    }
    const Factoring factoring = factoring_of(node);
    if (factoring.arrays[array][axis].empty()) return false;
    const int64_t factor = factoring.arrays[array][axis].front();
    if (factoring.sizes[factor] % lanes_ != 0) return false;
    axes.assign(factoring.arrays.size(), kWhole);
    for (size_t i = 0; i < axes.size(); ++i) {
      for (int64_t other = 0; other < std::ssize(factoring.arrays[i]); ++other) {
        if (!contains(factoring.arrays[i][other], factor)) continue;
        if (factoring.arrays[i][other].front() != factor) return false;
        axes[i] = other;
      }
      const bool is_result = i >= node.operands.size();
      if (axes[i] == kWhole && is_result) return false;
      const Value value = is_result ? node.result(static_cast<int>(i - node.operands.size())) : node.operand(i);
      const bool is_consistent =
          axes[i] == kWhole ? scope.proof.axes[value.id()] == kWhole : assign({&scope, value}, axes[i]);
      if (!is_consistent) return false;
    }
    return true;
  }

  Value seed_;
  int64_t lanes_;
  const MaskCopies& copies_;
  Place seed_place_;
  const Node* latest_ = nullptr;  // The last that was looked at, which is to blame if the proof fails.
  std::deque<Scope> scopes_;
  std::vector<Tie> ties_;
  std::vector<Place> pending_;
  std::vector<std::pair<const Scope*, const Node*>> masked_loops_;
};

}  // namespace

std::optional<Separation> separate(const Graph& graph, Value seed, int64_t axis, int64_t lanes, bool parameters_vary,
                                   const MaskCopies& copies) {
  Separation proof;
  return Prover(seed, lanes, copies).prove(proof, graph, axis, parameters_vary) ? std::optional(std::move(proof))
                                                                                : std::nullopt;
}

const Node* find_inseparable(const Graph& graph, int64_t lanes) {
  return Prover({}, lanes, find_mask_copies(graph)).find_inseparable(graph);
}

}  // namespace rabbet::passes
