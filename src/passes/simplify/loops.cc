#include <algorithm>
#include <map>

#include "passes/simplify/captures.h"
#include "passes/simplify/counters.h"
#include "passes/simplify/weight.h"
#include "passes/simplify/zeros.h"

namespace rabbet::passes {
namespace {

// A loop is unrolled if it has at most this many trips, and its trips together have at most this weight.
constexpr int64_t kMaxUnrolledTrips = 8;
constexpr int64_t kMaxUnrolledWeight = 256;

bool should_unroll(const Node& loop, Wide trips) {
  if (loop.regions[0]->has_effects || trips > kMaxUnrolledTrips) return false;
  if (trips <= 1) return true;
  int64_t budget = kMaxUnrolledWeight / static_cast<int64_t>(trips);
  return spend_weight(*loop.regions[1], budget);
}

// A key for how the body changes a carry, for finding carries that change alike. If the carry is only added to or
// updated, the key does not depend on which carry it is.
Dims change_of(const Graph& body, size_t carry) {
  constexpr int64_t kItself = -1;
  const Value next = body.results[carry];
  if (next.op() != Op::Add && next.op() != Op::Subtract && next.op() != Op::DynamicUpdateSlice) return {next.id()};
  Dims change{static_cast<int64_t>(next.op())};
  for (Value operand : next->operands) change.push_back(operand == body.parameters[carry] ? kItself : operand.id());
  if (next.op() == Op::Add) std::sort(change.begin() + 1, change.end());
  return change;
}

// Finds the carries that are transposed at the end of each iteration, and then read only by ops that absorb a
// transpose. Such a carry is better carried untransposed. Returns its permutation, or an empty one for any other carry.
std::vector<Dims> needless_transpositions(const Graph& body) {
  std::vector<Dims> permutations(body.results.size());
  const auto is_candidate = [](Value next) { return next.op() == Op::Transpose && !is_tiny(next.type()); };
  if (std::ranges::none_of(body.results, is_candidate)) return permutations;
  const std::vector<int> uses = count_uses(body);
  std::vector<int> absorbing(body.value_count);
  for (const auto& node : body.nodes) {
    if (node->op != Op::Transpose && node->op != Op::Dot && node->op != Op::Slice && node->op != Op::Reduce) continue;
    for (Value operand : node->operands) ++absorbing[operand.id()];
  }
  for (size_t i = 0; i < permutations.size(); ++i) {
    const Value next = body.results[i];
    const int carry = body.parameters[i].id();
    if (is_candidate(next) && uses[next.id()] == 1 && uses[carry] == absorbing[carry]) permutations[i] = axes_of(next);
  }
  return permutations;
}

// Rebuilds a loop with one copy of each distinct carry that varies, followed by the captured values.
class LoopRebuilder {
 public:
  LoopRebuilder(Simplifier& s, const Node& loop, const Values& initial, const Counters& counters)
      : s_(s),
        loop_(loop),
        initial_(initial),
        counters_(counters),
        captures_(s),
        slots_(initial.size(), kUnchanged),
        permutations_(needless_transpositions(body())) {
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
                                   .operands = carries(s_, initial_, captures_.passed()),
                                   .regions = {condition, new_body},
                                   .location = loop_.location});

    Values results = initial_;
    for (size_t i = 0; i < results.size(); ++i) {
      if (slots_[i] == kUnchanged || passes_through(*new_body, slots_[i])) continue;
      results[i] = last_value(i, old_carry(s_, carried, i));
    }
    return results;
  }

 private:
  static constexpr int kUnchanged = -1;

  const Graph& body() const { return *loop_.regions[1]; }

  Values carries(Simplifier& s, const Values& old_carries, const Values& captured) const {
    Values values;
    for (size_t i : varying_) {
      const Dims& permutation = permutations_[i];
      values.push_back(permutation.empty() ? old_carries[i]
                                           : s.transpose(old_carries[i], inverse_permutation(permutation)));
    }
    values.insert(values.end(), captured.begin(), captured.end());
    return values;
  }

  Value old_carry(Simplifier& s, const Values& new_carries, size_t i) const {
    const Dims& permutation = permutations_[varying_[slots_[i]]];
    return permutation.empty() ? new_carries[slots_[i]] : s.transpose(new_carries[slots_[i]], permutation);
  }

  // Computes a counter's final value in closed form if it can, so that an outer loop can recognise it as a counter too.
  Value last_value(size_t i, Value carried) const {
    const Wide step = counter_step(body(), i);
    if (const std::optional<Wide> trips = counters_.trips(); trips && step != 0) {
      const Type& type = carried.type();
      return s_.binary(Op::Add, initial_[i], s_.binary(Op::Multiply, s_.integer(type, *trips), s_.integer(type, step)));
    }
    if (const std::optional<Range> last = counters_.after_loop(i)) s_.narrow(carried, *last);
    return carried;
  }

  GraphPtr specialize(const Graph& region, bool is_body) const {
    Simplifier inner(s_.sweep(), region.name);
    Values parameters;
    for (size_t i : varying_) {
      Facts facts = Facts::of(loop_.types[i].element);
      if (is_body) facts.range = counters_.in_body(i).value_or(facts.range);
      facts.has_no_minus_zero |= s_.has_no_minus_zero(initial_[i]) && accumulates(body(), i);
      const Type& type = permutations_[i].empty() ? loop_.types[i] : body().results[i]->operand(0).type();
      parameters.push_back(inner.parameter(type, facts));
    }
    const Values captured = captures_.declare_parameters(inner);
    Values arguments;
    for (size_t i = 0; i < initial_.size(); ++i) {
      arguments.push_back(slots_[i] == kUnchanged ? captures_.inside(inner, captured, initial_[i])
                                                  : old_carry(inner, parameters, i));
    }
    const Values results = inner.inline_graph(region, arguments);
    return inner.finish(is_body ? carries(inner, results, captured) : results);
  }

  Simplifier& s_;
  const Node& loop_;
  const Values& initial_;
  const Counters& counters_;
  Captures captures_;
  std::vector<size_t> varying_;     // For each new carry, the index of the old one.
  std::vector<int> slots_;          // For each old carry, the index of the new one.
  std::vector<Dims> permutations_;  // For each old carry, the transpose that recovers it from the new one.
};

}  // namespace

Values simplify_loop(Simplifier& s, const Node& loop, const Values& initial) {
  const Counters counters(loop, [&](size_t carry) { return s.range_of(initial[carry]); });
  const std::optional<Wide> trips = counters.trips();
  if (!trips || !should_unroll(loop, *trips)) return LoopRebuilder(s, loop, initial, counters).build();
  Values carries = initial;
  for (Wide trip = 0; trip < *trips; ++trip) carries = s.inline_graph(*loop.regions[1], carries);
  return carries;
}

}  // namespace rabbet::passes
