#include <algorithm>

#include "base/arithmetic.h"
#include "ir/cost.h"
#include "passes/batching.h"
#include "passes/rewriting.h"
#include "passes/simplify/counters.h"
#include "passes/stages.h"

// Much of a scan's body may depend on the trip's number alone: drawing random numbers from a key of its own, say, or
// multiplying its input by a matrix. For one trip that is scalar code or a matrix times a vector. For a block of trips
// it is vector code or a matrix product. So the loop becomes two: the outer works ahead, and the inner reads a table.

namespace rabbet::passes {
namespace {

constexpr int64_t kLeastTrips = 128;
// A block's tables should stay in the first-level cache.
constexpr int64_t kBlockBytes = 16384, kLeastBlock = 64, kMostBlock = 1024;
// Of the values of one trip.
constexpr int64_t kMostElements = 4096;
// The least gain, in instructions, that is worth a table.
constexpr int kLeastGain = 32;
constexpr int64_t kLeastMatrix = 1024;

// Roughly how many instructions a trip saves if `node` runs on a batch. Larger arrays fill vectors as they are.
int gain_of(const Node& node) {
  constexpr int kCostlyGain = 12;
  if (node.op == Op::Dot) {
    const auto [small, large] = std::minmax({node.operand(0).type().size(), node.operand(1).type().size()});
    return large >= kLeastMatrix && small * kTinyArray <= large ? kLeastGain : 0;
  }
  if (!has(node.op, kElementwise) || node.type().size() > kTinyArray) return 0;
  return has(node.op, kCostly) ? kCostlyGain : 1;
}

class Lookahead {
 public:
  explicit Lookahead(const Node& loop) : loop_(loop), body_(*loop.regions[1]), nodes_(body_.nodes.size()) {
    for (const auto& node : body_.nodes) classify(*node);
    for (Value result : body_.results) nodes_[result->id].is_needed_by_trip = true;
    for (size_t id = nodes_.size(); id-- > 0;) place(*body_.nodes[id]);
  }

  bool has_tables() const { return !tabled_.empty(); }

  Values build(Builder& builder, int64_t trips) const {
    int64_t bytes = 0;
    for (Value x : tabled_) bytes += x.type().bytes();
    const int64_t most = std::clamp(kBlockBytes / bytes, kLeastBlock, kMostBlock);
    // Equal blocks give the inner loop a known length too.
    const int64_t divisor = largest_divisor(trips, most);
    const int64_t size = 2 * divisor >= kLeastBlock ? divisor : std::min(trips, most);
    const auto run_block = [&](Builder& outer, Value, const Values& carries) {
      return run_trips(outer, carries, fill_tables(outer, carries, size), size, trips % size != 0);
    };
    return counted_loop(builder, ceil_divide(trips, size), loop_.operands, run_block);
  }

 private:
  // What a value depends on.
  enum class Source : uint8_t { Nothing, Counters, State };

  struct Analysis {
    Source source = Source::State;
    int gain = 0;  // Along the longest chain that leads to it.
    bool is_needed_by_trip = false;
    bool is_needed_ahead = false;
  };

  void classify(const Node& node) {
    Analysis& found = nodes_[node.id];
    if (node.op == Op::Parameter) {
      const size_t carry = node.attrs<ParameterAttrs>().number;
      if (passes_through(body_, carry)) found.source = Source::Nothing;
      if (counter_step(body_, carry) != 0) found.source = Source::Counters;
      return;
    }
    Source source = Source::Nothing;
    std::vector<bool> is_batched;
    int gain = 0;
    for (Value operand : node.operands) {
      const Analysis& known = nodes_[operand->id];
      if (known.source == Source::State) return;
      source = std::max(source, known.source);
      is_batched.push_back(known.source == Source::Counters);
      gain = std::max(gain, known.gain);
    }
    if (node.op != Op::Constant && node.op != Op::Iota && !can_batch(node, is_batched)) return;
    if (source == Source::Nothing) found = {source};
    if (source == Source::Counters && node.type().size() <= kMostElements) {
      found = {source, std::min(gain + gain_of(node), kLeastGain)};
    }
  }

  // Its users have been placed.
  void place(const Node& node) {
    Analysis& found = nodes_[node.id];
    found.is_needed_by_trip |= node.has_effects();
    if (found.is_needed_by_trip && found.gain >= kLeastGain && gain_of(node) > 0) {
      tabled_.push_back(node.result());
      found.is_needed_by_trip = false;
      found.is_needed_ahead = true;
    }
    for (Value operand : node.operands) {
      nodes_[operand->id].is_needed_by_trip |= found.is_needed_by_trip;
      nodes_[operand->id].is_needed_ahead |= found.is_needed_ahead;
    }
  }

  // The tables may reach past the last trip, which does no harm: no op here can fail.
  Values fill_tables(Builder& builder, const Values& carries, int64_t size) const {
    Values ahead(body_.value_count);
    for (const auto& node : body_.nodes) {
      if (!nodes_[node->id].is_needed_ahead) continue;
      const bool is_batched = nodes_[node->id].source == Source::Counters;
      if (node->op == Op::Parameter) {
        const size_t carry = node->attrs<ParameterAttrs>().number;
        ahead[node->first_value] = is_batched ? count_from(builder, carries[carry], carry, size) : carries[carry];
      } else if (is_batched) {
        ahead[node->first_value] = batched(builder, *node, looked_up(ahead, node->operands), size);
      } else {
        copy_node(builder, *node, ahead);
      }
    }
    return looked_up(ahead, tabled_);
  }

  Value count_from(Builder& builder, Value first, size_t carry, int64_t size) const {
    const Value trips = builder.convert(builder.iota({ElementType::S32, {size}}, 0), first.element());
    const Value step = builder.splat({size}, integer_scalar(first.element(), counter_step(body_, carry)));
    return builder.binary(Op::Add, builder.broadcast(first, {size}), builder.binary(Op::Multiply, trips, step));
  }

  Values run_trips(Builder& builder, Values state, const Values& tables, int64_t size, bool may_end_early) const {
    const int64_t count = std::ssize(state);
    const auto run_trip = [&](Builder& inner, Value row, Values values) {
      Values inside(body_.value_count);
      for (int64_t i = 0; i < count; ++i) inside[body_.parameters[i].id()] = values[i];
      for (size_t i = 0; i < tabled_.size(); ++i) inside[tabled_[i].id()] = row_of(inner, values[count + i], row);
      for (const auto& node : body_.nodes) {
        if (node->op != Op::Parameter && nodes_[node->id].is_needed_by_trip) copy_node(inner, *node, inside);
      }
      std::ranges::copy(looked_up(inside, body_.results), values.begin());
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
  std::vector<Analysis> nodes_;  // By node id.
  Values tabled_;                // Values of the body that trips read from tables.
};

bool gains_by_looking_ahead(const Node& node) {
  if (node.op != Op::While || node.regions[0]->has_effects) return false;
  return trip_count(node).value_or(0) >= kLeastTrips && Lookahead(node).has_tables();
}

}  // namespace

GraphPtr look_ahead(const GraphPtr& graph) {
  return expand_where(graph, &gains_by_looking_ahead, [](Builder& builder, const Node& loop) {
    return Lookahead(loop).build(builder, trip_count(loop).value());
  });
}

}  // namespace rabbet::passes
