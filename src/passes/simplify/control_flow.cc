#include <algorithm>
#include <map>
#include <unordered_map>

#include "passes/simplify/counters.h"
#include "passes/simplify/rules.h"
#include "passes/simplify/zeros.h"

// Regions are rebuilt with what is known of their arguments. What nothing uses is left for prune_control_flow.

namespace rabbet::passes {
namespace {

// A loop is unrolled if it has at most this many trips, and its trips together have at most this weight.
constexpr int64_t kMaxUnrolledTrips = 8;
constexpr int64_t kMaxUnrolledWeight = 256;

// The values that regions take unchanged from the graph around them. Each is passed once, and those that cost less to
// make than to pass are made again inside, where rules can see them.
class Captures {
 public:
  explicit Captures(Simplifier& outer) : outer_(outer) {}

  void add(Value x) {
    if (is_spread(x)) x = x->operand(0);
    if (!is_remade(x) && positions_.try_emplace(x.id(), passed_.size()).second) passed_.push_back(x);
  }
  const Values& passed() const { return passed_; }

  Values declare_parameters(Simplifier& inner) const {
    Values parameters;
    for (Value x : passed_) parameters.push_back(inner.parameter(x.type(), outer_.facts_of(x)));
    return parameters;
  }
  // What stands for a captured `x` in a region with these parameters.
  Value inside(Simplifier& inner, const Values& parameters, Value x) const {
    if (is_spread(x)) return inner.like(*x.node, {source_inside(inner, parameters, x->operand(0))}, x.dims());
    return source_inside(inner, parameters, x);
  }

 private:
  static bool is_spread(Value x) { return x.op() == Op::Broadcast || (x.op() == Op::Reshape && splat_of(x)); }
  static bool is_remade(Value x) {
    return x.op() == Op::Iota || (x.op() == Op::Constant && x.type().size() <= kSmallConstant);
  }
  Value source_inside(Simplifier& inner, const Values& parameters, Value x) const {
    return is_remade(x) ? inner.like(*x.node, {}, x.dims()) : parameters[positions_.at(x.id())];
  }

  Simplifier& outer_;
  Values passed_;
  std::unordered_map<int, size_t> positions_;
};

bool is_tiny(const Node& node) {
  return std::ranges::all_of(node.types, [](const Type& type) { return type.size() <= kTinyArray; }) &&
         std::ranges::all_of(node.operands, [](Value x) { return x.type().size() <= kTinyArray; });
}

// Takes the code that `graph` would make from `budget`, and says whether that sufficed. Copies of a body fuse only if
// its large arrays meet nothing but elementwise ops, so any other op on them is too heavy.
bool spend_weight(const Graph& graph, int64_t& budget) {
  constexpr int64_t kCostlyWeight = 4;
  constexpr int64_t kNestWeight = 16;
  for (const auto& node : graph.nodes) {
    switch (node->op) {
      case Op::Parameter:
      case Op::Constant:
      case Op::Iota:
      case Op::Broadcast:
      case Op::Reshape: break;
      case Op::Call:
        if (!spend_weight(*node->regions[0], --budget)) return false;
        break;
      case Op::While:
      case Op::Case:
      case Op::CustomCall: return false;
      case Op::Slice:
      case Op::DynamicSlice:
        if (node->type().size() > kTinyArray) return false;
        --budget;
        break;
      case Op::Dot:
      case Op::Convolution:
      case Op::Sort:
      case Op::Fft: budget -= kNestWeight; [[fallthrough]];
      default:
        if (!has(node->op, kElementwise) && !is_tiny(*node)) return false;
        budget -= has(node->op, kCostly) ? kCostlyWeight : 1;
    }
    if (budget < 0) return false;
  }
  return true;
}

bool should_unroll(const Node& loop, Wide trips) {
  if (loop.regions[0]->has_effects || trips > kMaxUnrolledTrips) return false;
  if (trips <= 1) return true;
  int64_t budget = kMaxUnrolledWeight / static_cast<int64_t>(trips);
  return spend_weight(*loop.regions[1], budget);
}

// Names how a body changes a carry, without naming the carry itself if it is only added to or updated.
Dims change_of(const Graph& body, size_t carry) {
  constexpr int64_t kItself = -1;
  const Value next = body.results[carry];
  if (next.op() != Op::Add && next.op() != Op::Subtract && next.op() != Op::DynamicUpdateSlice) return {next.id()};
  Dims change{static_cast<int64_t>(next.op())};
  for (Value operand : next->operands) change.push_back(operand == body.parameters[carry] ? kItself : operand.id());
  if (next.op() == Op::Add) std::sort(change.begin() + 1, change.end());
  return change;
}

// Builds a loop whose carries are those that vary, each once, and then the captures.
class LoopRebuilder {
 public:
  LoopRebuilder(Simplifier& s, const Node& loop, const Values& initial, const Counters& counters)
      : s_(s), loop_(loop), initial_(initial), counters_(counters), captures_(s), slots_(initial.size(), kUnchanged) {
    // Carries that start equal and change in the same way stay equal.
    std::map<std::pair<int, Dims>, int> slot_by_history;
    for (size_t i = 0; i < initial.size(); ++i) {
      const Value next = body().results[i];
      if (passes_through(body(), i) || is_empty(next) || are_equal_splats(next, initial[i])) {
        captures_.add(initial[i]);
        continue;
      }
      const auto [found, is_new] =
          slot_by_history.try_emplace({initial[i].id(), change_of(body(), i)}, varying_.size());
      if (is_new) varying_.push_back(i);
      slots_[i] = found->second;
    }
  }

  Values build() {
    const GraphPtr condition = specialize(*loop_.regions[0], false);
    if (!condition->has_effects && is_splat(condition->results[0], 0)) return initial_;
    const GraphPtr new_body = specialize(body(), true);
    const Values carried = s_.add({.op = Op::While,
                                   .operands = carries(initial_, captures_.passed()),
                                   .regions = {condition, new_body},
                                   .location = loop_.location});

    Values results = initial_;
    for (size_t i = 0; i < results.size(); ++i) {
      if (slots_[i] == kUnchanged || passes_through(*new_body, slots_[i])) continue;
      const std::optional<Range> last = counters_.after_loop(i);
      if (last) s_.narrow(carried[slots_[i]], *last);
      results[i] = last && last->is_exact() ? s_.integer(loop_.types[i], last->low) : carried[slots_[i]];
    }
    return results;
  }

 private:
  static constexpr int kUnchanged = -1;

  const Graph& body() const { return *loop_.regions[1]; }

  Values carries(const Values& old_carries, const Values& captured) const {
    Values values;
    for (size_t i : varying_) values.push_back(old_carries[i]);
    values.insert(values.end(), captured.begin(), captured.end());
    return values;
  }

  GraphPtr specialize(const Graph& region, bool is_body) const {
    Simplifier inner(s_.sweep(), region.name);
    Values parameters;
    for (size_t i : varying_) {
      Facts facts = Facts::of(loop_.types[i].element);
      if (is_body) facts.range = counters_.in_body(i).value_or(facts.range);
      facts.has_no_minus_zero |= s_.has_no_minus_zero(initial_[i]) && accumulates(body(), i);
      parameters.push_back(inner.parameter(loop_.types[i], facts));
    }
    const Values captured = captures_.declare_parameters(inner);
    Values arguments;
    for (size_t i = 0; i < initial_.size(); ++i) {
      arguments.push_back(slots_[i] == kUnchanged ? captures_.inside(inner, captured, initial_[i])
                                                  : parameters[slots_[i]]);
    }
    const Values results = inner.inline_graph(region, arguments);
    return inner.finish(is_body ? carries(results, captured) : results);
  }

  Simplifier& s_;
  const Node& loop_;
  const Values& initial_;
  const Counters& counters_;
  Captures captures_;
  std::vector<size_t> varying_;  // The old carry that each new one stands for.
  std::vector<int> slots_;       // The new carry of each old one.
};

// The branch that is taken, if only one can be.
const Graph* known_branch(Simplifier& s, const Node& node, Value index) {
  const Range range = s.range_of(index);
  const Wide last = std::ssize(node.regions) - 1;
  if (range.high < 0 || range.low >= last || std::ranges::count(node.regions, node.regions[0]) > last)
    return node.regions.back().get();
  return range.is_exact() ? node.regions[static_cast<size_t>(range.low)].get() : nullptr;
}

// Result `i` of a case without the case, if every branch returns the same argument or constant there.
Value common_result(Simplifier& s, const std::vector<GraphPtr>& branches, const Values& arguments, size_t i) {
  const Value first = branches[0]->results[i];
  const bool is_common = std::ranges::all_of(branches, [&](const GraphPtr& branch) {
    const Value other = branch->results[i];
    const bool are_arguments = first.op() == Op::Parameter && other.op() == Op::Parameter;
    return are_arguments ? first->attributes == other->attributes : are_equal_splats(first, other);
  });
  if (is_empty(first)) return s.constant(Literal(first.type()));
  if (!is_common) return {};
  return first.op() == Op::Parameter ? arguments[first->attrs<ParameterAttrs>().number]
                                     : s.splat(first.dims(), *splat_of(first));
}

}  // namespace

Values simplify_loop(Simplifier& s, const Node& loop, const Values& initial) {
  const Counters counters(loop, [&](size_t carry) { return s.range_of(initial[carry]); });
  const std::optional<Wide> trips = counters.trips();
  if (!trips || !should_unroll(loop, *trips)) return LoopRebuilder(s, loop, initial, counters).build();
  Values carries = initial;
  for (Wide trip = 0; trip < *trips; ++trip) carries = s.inline_graph(*loop.regions[1], carries);
  return carries;
}

Values simplify_case(Simplifier& s, const Node& node, const Values& operands) {
  Value index = operands[0];
  const Values outer_arguments(operands.begin() + 1, operands.end());
  if (const Graph* branch = known_branch(s, node, index)) return s.inline_graph(*branch, outer_arguments);
  if (node.regions.size() == 2 && index.op() == Op::Convert && index->operand(0).element() == ElementType::Pred) {
    index = index->operand(0);
  }

  Captures captures(s);
  for (Value argument : outer_arguments) captures.add(argument);
  std::vector<GraphPtr> branches;
  std::vector<Range> ranges(node.types.size());
  for (const GraphPtr& branch : node.regions) {
    Simplifier inner(s.sweep(), branch->name);
    const Values captured = captures.declare_parameters(inner);
    Values arguments;
    for (Value argument : outer_arguments) arguments.push_back(captures.inside(inner, captured, argument));
    Values results = inner.inline_graph(*branch, arguments);
    for (size_t i = 0; i < results.size(); ++i) {
      ranges[i] = branches.empty() ? inner.range_of(results[i]) : ranges[i] | inner.range_of(results[i]);
    }
    branches.push_back(inner.finish(std::move(results)));
  }

  Values results = s.add({.op = Op::Case,
                          .operands = prepended(index, captures.passed()),
                          .regions = branches,
                          .location = node.location});
  std::map<std::vector<int>, Value> result_by_sources;
  for (size_t i = 0; i < results.size(); ++i) {
    s.narrow(results[i], ranges[i]);
    std::vector<int> sources;
    for (const GraphPtr& branch : branches) sources.push_back(branch->results[i].id());
    const Value common = common_result(s, branches, captures.passed(), i);
    results[i] = common ? common : result_by_sources.try_emplace(std::move(sources), results[i]).first->second;
  }
  return results;
}

}  // namespace rabbet::passes
