#include "plan/fusion.h"

#include <algorithm>

#include "ir/reducer.h"
#include "plan/access.h"
#include "plan/drafts.h"

namespace rabbet::plan {
namespace {

// The cost of storing a value and loading it again, in instructions.
constexpr double kStoreCost = 5;
// The most instructions in a product's epilogue, which is compiled once for each of the product's many accumulators.
constexpr double kLightEpilogue = 4;
// These bound the code of a stage, and how deep lowering recurses.
constexpr size_t kMostUses = 40, kMostPieces = 4;
constexpr double kMostDuplicated = 400, kMostScalarWork = 8, kMostSerialWork = 4;
constexpr int kMostDepth = 300;
constexpr int64_t kMostUnrolled = 64;
// Each round of reshaping and transposing at least doubles the divisions in an index, so a chain of them is stored
// every few rounds. That keeps its run time and its compile time linear in its length.
constexpr int64_t kMostIndexComplexity = 12;
constexpr int64_t kSmallPart = 4;
// If a few instructions can generate the elements of an array that would not stay in the cache, from arrays this many
// times smaller, that is faster than loading them.
constexpr int64_t kLeastSpread = 256;

// A reduction with fewer results than this runs on one thread. If its terms cost kCostlyTerm instructions each and
// kCostlyTerms in all, they are computed by a stage of their own, which has all the threads.
constexpr int64_t kFewestSharedResults = 4;
constexpr double kCostlyTerm = 20, kCostlyTerms = 1 << 17;

bool fits_registers(const Node& node) {
  if (!is_tiny(node.type()) || has_general_region(node)) return false;
  if (is_sequential(node) || node.op == Op::Convolution || node.op == Op::Gemm || node.op == Op::ReduceWindow)
    return false;
  return std::all_of(node.operands.begin(), node.operands.end(), [](Value operand) { return is_tiny(operand.type()); });
}

// Works from the results backwards, so that each node is decided when all its uses are known.
class Fuser {
 public:
  Fuser(const Graph& graph, IndexSpace& space)
      : graph_(graph), use_counts_(count_uses(graph)), nodes_(graph.nodes.size()), drafts_(graph, use_counts_, space) {}

  Fusion run() {
    for (const auto& node : graph_.nodes) {
      if (updates_in_place(*node)) nodes_[storage_of(node->operand(0))->id].is_updated = true;
    }
    for (const auto& node : graph_.nodes) estimate(*node);
    for (const Value result : graph_.results) drafts_.need_whole(result, kNever - 1);
    Fusion fusion{.placements = std::vector<Placement>(nodes_.size())};
    for (size_t id = nodes_.size(); id-- > 0;) fusion.placements[id] = place(*graph_.nodes[id]);
    fusion.stages = drafts_.finish();
    return fusion;
  }

 private:
  struct NodeState : Demand {
    double tree_cost = 0;  // The cost of one element, with the operands that would probably be fused in.
    // The cost of one element with all its fusable producers. Readers split the cost of a producer that they share.
    double shared_cost = 0;
    bool is_fusable = false;
    bool is_updated = false;
    bool is_generated = false;  // Computed from iotas and far smaller arrays alone, as a causal mask is.
  };

  void estimate(const Node& node) {
    if (takes_whole_arrays(node.op) || fits_registers(node) || updates_in_place(node) || node.op == Op::Gemm) return;
    NodeState& state = nodes_[node.id];
    state.is_fusable = !is_tiny(node.type()) && !is_sequential(node) && !has_general_region(node) &&
                       !(node.op == Op::Concatenate && node.operands.size() > kMostPieces) &&
                       !reads_ahead_of_update(node);
    if (is_long_reduction(node)) return;
    state.shared_cost = state.tree_cost = instructions_of(node);
    state.is_generated = !is_reduction(node.op) && std::ranges::all_of(node.operands, [&](Value operand) {
      const bool is_small = node.op == Op::Broadcast && operand.type().size() * kLeastSpread <= node.type().size();
      return is_small || operand.type().size() == 1 || nodes_[operand->id].is_generated;
    });
    for (const Value operand : node.operands) {
      const NodeState& producer = nodes_[operand->id];
      const bool is_reused = use_counts_[operand.id()] > 1 || node.op == Op::Broadcast || is_product(node.op);
      if (producer.is_fusable && (!is_reused || producer.tree_cost <= kStoreCost / 2))
        state.tree_cost += producer.tree_cost;
      if (producer.is_fusable && node.op != Op::Broadcast)
        state.shared_cost += producer.shared_cost / use_counts_[operand.id()];
    }
    if (is_reduction(node.op)) state.tree_cost *= static_cast<double>(product(term_extents(node)));
  }

  // Whether `node` takes a small part of an array that is updated in place. Storing that part before the update saves
  // copying the whole array.
  bool reads_ahead_of_update(const Node& node) const {
    if (node.op != Op::Slice && node.op != Op::DynamicSlice && node.op != Op::Gather) return false;
    const Value array = node.operand(0);
    return node.type().size() * kSmallPart <= array.type().size() && !splat_of(array) &&
           nodes_[storage_of(array)->id].is_updated;
  }

  Placement place(const Node& node) {
    NodeState state = nodes_[node.id];
    static_cast<Demand&>(state) = drafts_.take_demand(node);
    const bool is_needed_whole = state.first_whole_use != kNever;
    Placement placement = Placement::Stage;
    int host = -1;
    std::string_view reason;
    if (takes_whole_arrays(node.op)) {
      placement = Placement::Whole;
      drafts_.need_whole_operands(node, node.operands.size());
    } else if (fits_registers(node)) {
      placement = Placement::Registers;
    } else if (node.op == Op::Reshape || (reason = reason_to_store(node, state)).empty()) {
      if (is_needed_whole) drafts_.need_whole(node.operand(0), state.first_whole_use);
      for (const auto& [use, value] : state.uses) drafts_.compute(node, use);
      return Placement::Fused;
    } else if (const Use* use = joinable_use(node, state)) {
      host = use->stage;
      drafts_.join_stage(node, *use, state.tree_cost);
    } else {
      drafts_.start_stage(node, state.tree_cost, reason);
    }
    for (const auto& [use, value] : state.uses) {
      if (use.stage != host) drafts_.load(value, use);
    }
    return placement;
  }

  // Why the stage of `use` cannot compute `node`. Empty if it can.
  std::string_view obstacle(const Node& node, const NodeState& state, const Use& use) const {
    const Draft& stage = drafts_[use.stage];
    const bool is_scalar =
        has_general_region(*stage.root) || ((!stage.may_repeat() || stage.is_ragged()) && stage.innermost_lanes() < 0);
    if (use.depth > kMostDepth) return "the fusion is too deep";
    // Less work is fused into a serial reader if the node is large, as its own stage would get all the threads.
    const bool is_serial = std::ranges::none_of(stage.axes, &Axis::is_parallel);
    const double most_work = is_serial && node.type().size() > kMostCachedElements ? kMostSerialWork : kMostScalarWork;
    if (is_scalar && state.tree_cost > most_work) return "its reader has no vectors";
    if (stage.anchor && use.nesting > 0 && product(stage.dims) < kFewestSharedResults &&
        state.shared_cost >= kCostlyTerm &&
        state.shared_cost * static_cast<double>(node.type().size()) >= kCostlyTerms) {
      return "its reader has one thread";
    }
    const auto is_complex = [](const Index& index) { return index.complexity() > kMostIndexComplexity; };
    if (std::ranges::any_of(*use.point, is_complex)) return "its reader's index is too complex";
    if (is_long_reduction(node)) {
      const auto is_linear = [](const Index& index) { return index.is_linear(); };
      if (stage.anchor || use.nesting > 0) return "its reader has a reduction of its own";
      if (updates_in_place(*stage.root) || use.conditional || use.count > static_cast<double>(node.type().size()) ||
          !std::ranges::all_of(*use.point, is_linear)) {
        return "its reader does not take each element once, in order";
      }
      return is_product(node.op) && stage.epilogue > kLightEpilogue ? "its epilogue is too long" : "";
    }
    if (stage.anchor && is_product(stage.anchor->op) && use.nesting == 0 && state.tree_cost > kLightEpilogue)
      return "it is too long for a product's epilogue";
    const bool is_unrolled_too_far =
        is_reduction(node.op) && use.unrolled * product(term_extents(node)) > kMostUnrolled;
    return is_unrolled_too_far ? "too many reductions would be unrolled" : "";
  }

  // Why `node` should be stored. Empty if it is better fused into all its readers.
  std::string_view reason_to_store(const Node& node, const NodeState& state) const {
    if (state.first_whole_use != kNever) return "it is needed whole";
    if (state.uses.empty() && !is_tiny(node.type())) return {};
    if (state.uses.empty() || !state.is_fusable) return is_tiny(node.type()) ? "it is tiny" : "it cannot be fused";
    if ((state.uses.size() > kMostUses && (state.tree_cost > 0 || nodes_[node.operand(0)->id].is_fusable)) ||
        (is_long_reduction(node) && state.uses.size() > 1)) {
      return "it has too many readers";
    }
    double count = 0;
    for (const auto& [use, value] : state.uses) {
      if (const std::string_view reason = obstacle(node, state, use); !reason.empty()) return reason;
      count += use.count;
    }
    const double recomputed = count / static_cast<double>(node.type().size()) - 1;
    const bool beats_loading =
        state.is_generated && state.tree_cost <= kStoreCost && node.type().size() > kMostCachedElements;
    if (recomputed * state.tree_cost > kStoreCost && !beats_loading) return "that costs less than recomputing it";
    const bool is_too_long = static_cast<double>(state.uses.size() - 1) * state.tree_cost > kMostDuplicated;
    return is_too_long ? "its code would be repeated too often" : "";
  }

  // Multi-output fusion: a value that has to be stored can still be computed by the first stage that wants it, as one
  // more output. Returns that stage's use, or null.
  const Use* joinable_use(const Node& node, const NodeState& state) const {
    if (!state.is_fusable || state.uses.empty()) return nullptr;
    const auto by_stage = [](const auto& a, const auto& b) { return a.first.stage < b.first.stage; };
    const Use& use = std::max_element(state.uses.begin(), state.uses.end(), by_stage)->first;
    const Draft& stage = drafts_[use.stage];
    const auto in_stage = [&](const auto& other) { return other.first.stage == use.stage; };
    if (std::count_if(state.uses.begin(), state.uses.end(), in_stage) > 1) return nullptr;
    if (stage.root->id >= state.first_whole_use || updates_in_place(*stage.root) || stage.scans()) return nullptr;
    if (use.nesting > 0 || use.conditional || node.type().size() != product(stage.dims)) return nullptr;
    return flatten(*use.point, node.type().dims) == stage.written && obstacle(node, state, use).empty() ? &use
                                                                                                        : nullptr;
  }

  const Graph& graph_;
  std::vector<int> use_counts_;
  std::vector<NodeState> nodes_;
  Drafts drafts_;
};

}  // namespace

Fusion fuse(const Graph& graph, IndexSpace& space) { return Fuser(graph, space).run(); }

Value storage_of(Value value) {
  if (is_tiny(value.type())) return value;
  while (value.op() == Op::Reshape || value.op() == Op::Barrier ||
         (value.op() == Op::While && passes_through(*value->regions[1], value.index))) {
    value = value->operand(value.index);
  }
  return value;
}

bool is_filled(Value operand) { return !is_tiny(operand.type()) && splat_of(operand); }

std::vector<Alias> updated_operands(const Node& node) {
  if (node.op == Op::CustomCall) return node.attrs<CustomCallAttrs>().aliases;
  if (node.op == Op::Routine) return node.attrs<RoutineAttrs>().aliases;
  std::vector<Alias> aliases;
  if (node.op != Op::While && !updates_in_place(node)) return aliases;
  for (int64_t i = 0; i < std::ssize(node.types); ++i) {
    if (node.op != Op::While || !passes_through(*node.regions[1], i)) aliases.push_back({i, i});
  }
  return aliases;
}

}  // namespace rabbet::plan
