#include <algorithm>

#include "base/arithmetic.h"
#include "ir/cost.h"
#include "passes/batching.h"
#include "passes/rewriting.h"
#include "passes/simplify/counters.h"
#include "passes/stages.h"

// Much of a scan's body may depend only on the loop's counter: drawing random numbers from a key of its own, say, or
// multiplying its input by a matrix. For one iteration that is scalar code, or a matrix times a vector. For a block of
// iterations it is vector code, or a GEMM. So this pass strip-mines the loop, and computes that work ahead into a
// table:
//
//   for i < n:                     for each block of i:
//     h = step(h, x[i] W)    ->      table = x[block] W
//                                    for i in block: h = step(h, table[i])

namespace rabbet::passes {
namespace {

constexpr int64_t kLeastTrips = 128;
// A block's tables should stay in the first-level cache.
constexpr int64_t kBlockBytes = 16384, kLeastBlock = 64, kMostBlock = 1024;
// The most elements that one iteration's value may have, if it is to be computed ahead.
constexpr int64_t kMostElements = 4096;
// The least gain, in instructions, that is worth a table.
constexpr int kLeastGain = 32;
constexpr int64_t kLeastMatrix = 1024;

// Roughly how many instructions an iteration saves if `node` runs on a batch. An elementwise op on a large array saves
// none, as it already fills vectors.
int gain_of(const Node& node) {
  constexpr int kCostlyGain = 12;
  if (node.op == Op::Dot) {
    const auto [small, large] = std::minmax({node.operand(0).type().size(), node.operand(1).type().size()});
    return large >= kLeastMatrix && small * kTinySize <= large ? kLeastGain : 0;
  }
  if (!has(node.op, kElementwise) || !is_tiny(node.type())) return 0;
  return has(node.op, kCostly) ? kCostlyGain : 1;
}

// What a value depends on.
enum class Source : uint8_t { Nothing, Counters, State };

struct Origin {
  Source source = Source::State;
  int gain = 0;  // The sum of gain_of along the longest chain of ops that leads to the value.
};

// Divides a loop's body, or a branch within it, into what can be done ahead and what each trip is left with.
class Division {
 public:
  // A branch may seldom run, so only its work on tiny arrays is done ahead.
  Division(const Graph& graph, const std::vector<Origin>& parameters, bool is_branch)
      : graph_(graph), is_branch_(is_branch), nodes_(graph.nodes.size()) {
    for (const auto& node : graph.nodes) {
      nodes_[node->id].origin =
          node->op == Op::Parameter ? parameters[node->attrs<ParameterAttrs>().number] : classify(*node);
    }
    for (Value result : graph.results) nodes_[result->id].is_needed_by_trip = true;
    for (size_t id = nodes_.size(); id-- > 0;) place(*graph.nodes[id]);
  }

  Origin origin_of(const Node& node) const { return nodes_[node.id].origin; }
  bool is_needed_ahead(const Node& node) const { return nodes_[node.id].is_needed_ahead; }
  // The values that trips read from tables.
  const Values& tabled() const { return tabled_; }

  // Builds the work that stays in each iteration, given new values for the parameters and the tabled values. Returns
  // the graph's results.
  Values remainder(Builder& builder, std::span<const Value> parameters, std::span<const Value> tabled) const {
    Values inside(graph_.value_count);
    for (size_t i = 0; i < graph_.parameters.size(); ++i) inside[graph_.parameters[i].id()] = parameters[i];
    for (size_t i = 0; i < tabled_.size(); ++i) inside[tabled_[i].id()] = tabled[i];
    for (const auto& node : graph_.nodes) {
      if (node->op != Op::Parameter && nodes_[node->id].is_needed_by_trip) copy_node(builder, *node, inside);
    }
    return looked_up(inside, graph_.results);
  }

 private:
  struct Analysis {
    Origin origin;
    bool is_needed_by_trip = false;
    bool is_needed_ahead = false;
  };

  Origin classify(const Node& node) const {
    Origin all{Source::Nothing};
    std::vector<bool> is_batched;
    for (Value operand : node.operands) {
      const Origin known = origin_of(*operand.node);
      if (known.source == Source::State) return {};
      all = {std::max(all.source, known.source), std::max(all.gain, known.gain)};
      is_batched.push_back(known.source == Source::Counters);
    }
    if (node.op != Op::Constant && node.op != Op::Iota && !can_batch(node, is_batched)) return {};
    if (is_branch_ && (node.op == Op::Dot || !is_tiny(node.type()))) return {};
    if (all.source == Source::Nothing) return all;
    if (node.type().size() > kMostElements) return {};
    return {all.source, std::min(all.gain + gain_of(node), kLeastGain)};
  }

  // Decides whether `node` runs ahead, in each iteration, or both. Its users must have been placed already.
  void place(const Node& node) {
    Analysis& found = nodes_[node.id];
    found.is_needed_by_trip |= node.has_effects();
    if (found.is_needed_by_trip && found.origin.gain >= kLeastGain && gain_of(node) > 0) {
      tabled_.push_back(node.result());
      found.is_needed_by_trip = false;
      found.is_needed_ahead = true;
    }
    for (Value operand : node.operands) {
      nodes_[operand->id].is_needed_by_trip |= found.is_needed_by_trip;
      nodes_[operand->id].is_needed_ahead |= found.is_needed_ahead;
    }
  }

  const Graph& graph_;
  bool is_branch_;
  std::vector<Analysis> nodes_;  // By node id.
  Values tabled_;
};

Division divide_body(const Graph& body) {
  std::vector<Origin> carries(body.parameters.size());
  for (size_t i = 0; i < carries.size(); ++i) {
    if (passes_through(body, i)) carries[i].source = Source::Nothing;
    if (counter_step(body, i) != 0) carries[i].source = Source::Counters;
  }
  return {body, carries, false};
}

// Empty unless `node` is a case with a branch that has something to do ahead.
std::vector<Division> divide_branches(const Division& body, const Node& node) {
  std::vector<Division> branches;
  if (node.op != Op::Case) return branches;
  std::vector<Origin> arguments;
  for (Value argument : std::span(node.operands).subspan(1)) arguments.push_back(body.origin_of(*argument.node));
  for (const GraphPtr& branch : node.regions) branches.emplace_back(*branch, arguments, true);
  if (std::ranges::all_of(branches, [](const Division& branch) { return branch.tabled().empty(); })) branches.clear();
  return branches;
}

// Moves the work that can be done ahead out of a case's branches, and passes its results in as further arguments.
const Node& lift_from_branches(Builder& builder, const Node& node, const std::vector<Division>& branches,
                               Values operands) {
  for (size_t i = 0; i < branches.size(); ++i) {
    Values lifted(node.regions[i]->value_count);
    for (const auto& inner : node.regions[i]->nodes) {
      if (inner->op == Op::Parameter) {
        lifted[inner->first_value] = operands[inner->attrs<ParameterAttrs>().number + 1];
      } else if (branches[i].is_needed_ahead(*inner)) {
        copy_node(builder, *inner, lifted);
      }
    }
    for (Value x : branches[i].tabled()) operands.push_back(lifted[x.id()]);
  }
  std::vector<GraphPtr> regions;
  size_t first_tabled = node.operands.size() - 1;
  for (const Division& branch : branches) {
    Builder inner(node.regions[regions.size()]->name);
    Values parameters;
    for (Value argument : std::span(operands).subspan(1)) parameters.push_back(inner.parameter(argument.type()));
    regions.push_back(inner.finish(branch.remainder(inner, parameters, std::span(parameters).subspan(first_tabled))));
    first_tabled += branch.tabled().size();
  }
  return builder.add(respecified(node, std::move(operands), std::move(regions)));
}

GraphPtr with_branches_lightened(const Graph& body) {
  const Division division = divide_body(body);
  Builder builder(body.name);
  Values built(body.value_count);
  for (Value parameter : body.parameters) built[parameter.id()] = builder.parameter(parameter.type());
  for (const auto& node : body.nodes) {
    if (const std::vector<Division> branches = divide_branches(division, *node); !branches.empty()) {
      const Node& lightened = lift_from_branches(builder, *node, branches, looked_up(built, node->operands));
      std::ranges::copy(lightened.results(), built.begin() + node->first_value);
    } else if (node->op != Op::Parameter) {
      copy_node(builder, *node, built);
    }
  }
  return builder.finish(looked_up(built, body.results));
}

class Lookahead {
 public:
  Lookahead(const Node& loop, const Graph& body) : loop_(loop), body_(body), division_(divide_body(body)) {}

  Values build(Builder& builder, int64_t trips) const {
    int64_t bytes = 0;
    for (Value x : division_.tabled()) bytes += x.type().bytes();
    const int64_t most = std::clamp(kBlockBytes / bytes, kLeastBlock, kMostBlock);
    // A block size that divides the trip count gives the inner loop a known trip count too.
    const int64_t divisor = largest_divisor(trips, most);
    const int64_t size = 2 * divisor >= kLeastBlock ? divisor : std::min(trips, most);
    const auto run_block = [&](Builder& outer, Value, const Values& carries) {
      return run_trips(outer, carries, fill_tables(outer, carries, size), size, trips % size != 0);
    };
    return counted_loop(builder, ceil_divide(trips, size), loop_.operands, run_block);
  }

 private:
  // The tables may reach past the last trip, which does no harm: no op here can fail.
  Values fill_tables(Builder& builder, const Values& carries, int64_t size) const {
    Values ahead(body_.value_count);
    for (const auto& node : body_.nodes) {
      if (!division_.is_needed_ahead(*node)) continue;
      const bool is_batched = division_.origin_of(*node).source == Source::Counters;
      if (node->op == Op::Parameter) {
        const size_t carry = node->attrs<ParameterAttrs>().number;
        ahead[node->first_value] = is_batched ? count_from(builder, carries[carry], carry, size) : carries[carry];
      } else if (is_batched) {
        ahead[node->first_value] = batched(builder, *node, looked_up(ahead, node->operands), size);
      } else {
        copy_node(builder, *node, ahead);
      }
    }
    return looked_up(ahead, division_.tabled());
  }

  Value count_from(Builder& builder, Value first, size_t carry, int64_t size) const {
    const Value trips = builder.convert(builder.iota({ElementType::S32, {size}}, 0), first.element());
    const Value step = builder.splat({size}, integer_scalar(first.element(), counter_step(body_, carry)));
    return builder.binary(Op::Add, builder.broadcast(first, {size}), builder.binary(Op::Multiply, trips, step));
  }

  Values run_trips(Builder& builder, Values state, const Values& tables, int64_t size, bool may_end_early) const {
    const int64_t count = std::ssize(state);
    const auto run_trip = [&](Builder& inner, Value row, Values values) {
      Values rows;
      for (Value table : std::span(values).subspan(count)) rows.push_back(row_of(inner, table, row));
      std::ranges::copy(division_.remainder(inner, values, rows), values.begin());
      return values;
    };
    state.insert(state.end(), tables.begin(), tables.end());
    state = counted_loop(builder, size, state, run_trip, may_end_early ? loop_.regions[0].get() : nullptr);
    state.resize(count);
    return state;
  }

  static Value row_of(Builder& builder, Value table, Value row) {
    const Dims dims(table.dims().begin() + 1, table.dims().end());
    const Values starts = prepended(row, Values(dims.size(), builder.splat(row.type(), 0)));
    return builder.reshape(builder.dynamic_slice(table, starts, prepended<int64_t>(1, dims)), dims);
  }

  const Node& loop_;
  const Graph& body_;
  Division division_;
};

bool gains_by_looking_ahead(const Node& node) {
  if (node.op != Op::While || node.regions[0]->has_effects) return false;
  if (trip_count(node).value_or(0) < kLeastTrips) return false;
  const Division body = divide_body(*node.regions[1]);
  const auto has_busy_branch = [&](const auto& inner) { return !divide_branches(body, *inner).empty(); };
  return !body.tabled().empty() || std::ranges::any_of(node.regions[1]->nodes, has_busy_branch);
}

}  // namespace

GraphPtr look_ahead(const GraphPtr& graph) {
  return expand_where(graph, &gains_by_looking_ahead, [](Builder& builder, const Node& loop) {
    const GraphPtr body = with_branches_lightened(*loop.regions[1]);
    return Lookahead(loop, *body).build(builder, trip_count(loop).value());
  });
}

}  // namespace rabbet::passes
