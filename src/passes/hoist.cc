// Loop-invariant code motion (LICM). An invariant value is computed before the loop and passed in as a new carry,
// unless recomputing it costs less than reading it from memory. So in
//
//   while ...: x = x + broadcast(exp(w))
//
// exp(w) is hoisted, but the broadcast stays in the loop, where it fuses into the addition.

#include <algorithm>

#include "ir/cost.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// A result that is larger than its inputs is hoisted only up to this size, however costly it is to recompute.
constexpr int64_t kMaxGrownBytes = int64_t{1} << 26;
// A cheap conversion to a wider type is hoisted only if its result fits in a core's cache.
constexpr int64_t kMaxWidenedBytes = int64_t{1} << 18;

struct Footprint {
  int64_t elements = 0, bytes = 0;
};

enum class Place : uint8_t {
  Varies,
  Remade,  // Invariant, but cheaper to rematerialise in each iteration, fused into its users, than to store.
  Hoisted,
};

// Whether `node` is unsafe to run speculatively: it could fail or never end.
bool is_risky(const Node& node) {
  const auto is_opaque = [](const Node& inner) { return inner.op == Op::While || inner.op == Op::CustomCall; };
  return is_opaque(node) ||
         std::ranges::any_of(node.regions, [&](const GraphPtr& region) { return any_node(*region, is_opaque); });
}

// Decides whether to hoist a node whose operands are invariant. `stored` is the size of the largest stored array from
// which they are computed.
Place place_of_invariant(const Node& node, Footprint stored) {
  switch (node.op) {
    case Op::Constant:
    case Op::Iota:
    case Op::Broadcast:
    case Op::Reshape:
    case Op::Slice: return Place::Remade;
    case Op::DynamicSlice: return is_tiny(node.type()) ? Place::Hoisted : Place::Remade;
    default: break;
  }
  if (!has(node.op, kElementwise | kRearranges)) return Place::Hoisted;
  // Narrow weights stay narrow: each trip would take longer to read a wide copy than to convert them again.
  const bool is_widened = node.type().bytes() > std::max(stored.bytes, kMaxWidenedBytes);
  if (!is_widened && node.type().size() <= std::max(stored.elements, kTinySize)) return Place::Hoisted;
  return has(node.op, kCostly) && node.type().bytes() <= kMaxGrownBytes ? Place::Hoisted : Place::Remade;
}

// Splits one region of a loop into what runs before the loop and what is left.
class RegionHoister {
 public:
  RegionHoister(const Node& loop, const Graph& region, bool surely_runs)
      : loop_(loop), region_(region), places_(region.nodes.size()) {
    std::vector<Footprint> stored(region.value_count);
    for (const auto& node : region.nodes) {
      Footprint sources;
      for (Value operand : node->operands) {
        const auto [elements, bytes] = stored[operand.id()];
        sources = node->op == Op::Concatenate
                      ? Footprint{sources.elements + elements, sources.bytes + bytes}
                      : Footprint{std::max(sources.elements, elements), std::max(sources.bytes, bytes)};
      }
      const Place place = places_[node->id] = place_of(*node, sources, surely_runs);
      const bool is_stored = place != Place::Remade || node->op == Op::Parameter || node->op == Op::Constant;
      for (size_t i = 0; i < node->types.size(); ++i) {
        const Footprint own = {node->types[i].size(), node->types[i].bytes()};
        stored[node->first_value + i] =
            is_stored ? own : Footprint{std::min(sources.elements, own.elements), std::min(sources.bytes, own.bytes)};
      }
    }
  }

  // Builds the hoisted work in `outer`, and appends to `carries` what the region still needs of it.
  void hoist(Builder& outer, Values& carries) {
    if (std::ranges::count(places_, Place::Hoisted) == 0) return;
    Values outside(region_.value_count);
    std::vector<bool> is_carried(region_.value_count);
    const auto carry = [&](Value x) {
      if (places_[x->id] != Place::Hoisted || is_carried[x.id()]) return;
      is_carried[x.id()] = true;
      carried_.emplace_back(x, carries.size());
      carries.push_back(outside[x.id()]);
    };
    for (const auto& node : region_.nodes) {
      if (places_[node->id] != Place::Hoisted) std::ranges::for_each(node->operands, carry);
      if (node->op == Op::Parameter) {
        outside[node->first_value] = loop_.operand(node->attrs<ParameterAttrs>().number);
      } else if (places_[node->id] != Place::Varies) {
        copy_node(outer, *node, outside);
      }
    }
    std::ranges::for_each(region_.results, carry);
  }

  GraphPtr remainder(const Values& carries, bool is_body) const {
    Builder builder(region_.name);
    Values parameters;
    for (Value carry : carries) parameters.push_back(builder.parameter(carry.type()));
    Values inside(region_.value_count);
    for (size_t i = 0; i < region_.parameters.size(); ++i) inside[region_.parameters[i].id()] = parameters[i];
    for (const auto& [value, carry] : carried_) inside[value.id()] = parameters[carry];
    for (const auto& node : region_.nodes) {
      if (node->op != Op::Parameter && places_[node->id] != Place::Hoisted) copy_node(builder, *node, inside);
    }
    Values results = looked_up(inside, region_.results);
    if (is_body) results.insert(results.end(), parameters.begin() + std::ssize(results), parameters.end());
    return builder.finish(std::move(results));
  }

 private:
  Place place_of(const Node& node, Footprint stored, bool surely_runs) const {
    if (node.op == Op::Parameter) {
      return passes_through(*loop_.regions[1], node.attrs<ParameterAttrs>().number) ? Place::Remade : Place::Varies;
    }
    const auto varies = [&](Value x) { return places_[x->id] == Place::Varies; };
    const bool is_pinned = node.has_effects() || node.op == Op::Barrier || node.op == Op::AfterAll;
    if (is_pinned || std::ranges::any_of(node.operands, varies) || (!surely_runs && is_risky(node)))
      return Place::Varies;
    return place_of_invariant(node, stored);
  }

  const Node& loop_;
  const Graph& region_;
  std::vector<Place> places_;  // By node id.
  std::vector<std::pair<Value, size_t>> carried_;
};

Values hoist_from(Builder& builder, const Node& loop) {
  RegionHoister condition(loop, *loop.regions[0], true);
  RegionHoister body(loop, *loop.regions[1], trip_count(loop).value_or(0) > 0);
  Values carries = loop.operands;
  condition.hoist(builder, carries);
  body.hoist(builder, carries);
  if (carries.size() == loop.operands.size()) return builder.copy(loop, loop.operands).results();

  std::vector<GraphPtr> regions{condition.remainder(carries, false), body.remainder(carries, true)};
  Values results = builder.add({.op = Op::While, .operands = carries, .regions = std::move(regions)}).results();
  results.resize(loop.types.size());
  return results;
}

}  // namespace

GraphPtr hoist_invariants(const GraphPtr& graph) {
  return expand_where(graph, [](const Node& node) { return node.op == Op::While; }, &hoist_from);
}

}  // namespace rabbet::passes
