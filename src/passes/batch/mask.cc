#include "passes/batch/mask.h"

#include <algorithm>

#include "ir/reducer.h"
#include "passes/excerpt.h"
#include "passes/simplify/rules.h"

namespace rabbet::passes {
namespace {

constexpr int kMostConjuncts = 4;

const Node* any_among(Value conjunction, int depth) {
  const Node& node = *conjunction.node;
  if (node.op == Op::Reduce && node.types.size() == 1)
    return combiner_of(*node.regions[0]) == Op::Or && is_splat(node.operand(1), 0) ? &node : nullptr;
  if (node.op != Op::And || depth == 0) return nullptr;
  const Node* first = any_among(node.operand(0), depth - 1);
  return first != nullptr ? first : any_among(node.operand(1), depth - 1);
}

// The part of a masked loop's condition that gives the mask.
class Mask {
 public:
  explicit Mask(const Node& loop) : excerpt_(excerpt_of(*loop.regions[0], {any_of_mask(loop)->operand(0)})) {
    for (const Value input : excerpt_.inputs) carries_.push_back(input->attrs<ParameterAttrs>().number);
  }

  const Dims& carries() const { return carries_; }
  Value of(Simplifier& s, const Values& state) const {
    Values arguments;
    for (const int64_t carry : carries_) arguments.push_back(state[carry]);
    return s.inline_graph(*excerpt_.graph, arguments).front();
  }

 private:
  Excerpt excerpt_;
  Dims carries_;  // Those that it reads.
};

// A carry like the mask, which each trip combines with something by `and`, if it starts equal to the mask.
std::optional<size_t> copy_of_mask(const Graph& around, const Node& loop) {
  const Graph& body = *loop.regions[1];
  for (size_t i = 0; i < body.results.size(); ++i) {
    const Value next = body.results[i];
    if (next.op() != Op::And || next.type() != any_of_mask(loop)->operand(0).type() ||
        std::ranges::count(next->operands, body.parameters[i]) == 0)
      continue;
    Sweep sweep;
    Simplifier s(sweep, around.name);
    const Excerpt start =
        excerpt_of(around, loop.operands, [](const Node& node) { return !has(node.op, kElementwise | kRearranges); });
    Values inputs;
    for (const Value input : start.inputs) inputs.push_back(s.parameter(input.type(), Facts::of(input.element())));
    const Values state = s.inline_graph(*start.graph, inputs);
    return Mask(loop).of(s, state) == state[i] ? std::optional(i) : std::nullopt;
  }
  return std::nullopt;
}

// Simplifies one iteration of a masked loop, assuming that the mask, and any `copy` of it, is all true or all false.
class Trip {
 public:
  Trip(const Node& loop, bool truth, std::optional<size_t> copy = {}) : s_(sweep_, loop.regions[1]->name), mask_(loop) {
    const Graph& body = *loop.regions[1];
    // Hoisting may pass one array in twice, once for each region.
    std::unordered_map<int, Value> captures;
    for (size_t i = 0; i < loop.types.size(); ++i) {
      const Value parameter = s_.parameter(loop.types[i], Facts::of(loop.types[i].element));
      parameters_.push_back(parameter);
      const bool is_captured = passes_through(body, i);
      carries_.push_back(is_captured ? captures.try_emplace(loop.operand(i).id(), parameter).first->second : parameter);
    }
    s_.assume(mask_.of(s_, carries_), truth);
    if (copy) s_.assume(carries_[*copy], truth);
    for (Value& carry : carries_) carry = s_.best(carry);
    results_ = s_.inline_graph(body, carries_);
    for (size_t i = 0; i < results_.size(); ++i) {
      if (passes_through(body, i)) results_[i] = carries_[i] = parameters_[i];
    }
  }

  bool holds(size_t carry) const { return results_[carry] == carries_[carry]; }
  bool feeds_mask(size_t carry) const { return contains(mask_.carries(), static_cast<int64_t>(carry)); }
  bool ends_as_mask(size_t carry) { return mask_.of(s_, results_) == results_[carry]; }
  GraphPtr finish() { return s_.finish(results_); }

 private:
  Sweep sweep_;
  Simplifier s_;
  Mask mask_;
  Values parameters_, carries_, results_;
};

}  // namespace

const Node* any_of_mask(const Node& loop) {
  const Graph& condition = *loop.regions[0];
  const Node* any = any_among(condition.results[0], kMostConjuncts);
  if (any == nullptr) return nullptr;
  // If anything else read the reduction, a slice could behave differently from the whole batch.
  const std::vector<int> uses = count_uses(condition);
  for (const auto& node : condition.nodes) {
    const bool is_conjunct =
        node.get() == any || (node->op == Op::And && any_among(node->result(), kMostConjuncts) == any);
    if (is_conjunct && uses[node->first_value] > 1) return nullptr;
  }
  return any;
}

MaskCopies find_mask_copies(const Graph& graph) {
  MaskCopies copies;
  const auto search = [&](const Graph& around) {
    for (const auto& node : around.nodes) {
      if (node->op != Op::While || any_of_mask(*node) == nullptr) continue;
      const std::optional<size_t> copy = copy_of_mask(around, *node);
      // Loops with the same regions may start differently.
      if (auto& known = copies.try_emplace(node->regions, copy).first->second; known != copy) known.reset();
    }
  };
  search(graph);
  for_each_node(graph, [&](const Node& node) {
    for (const GraphPtr& region : node.regions) search(*region);
  });
  return copies;
}

bool lanes_hold_when_done(const Node& loop, std::span<const int> uses, const MaskCopies& copies) {
  const auto found = copies.find(loop.regions);
  std::optional<size_t> copy = found == copies.end() ? std::nullopt : found->second;
  // The induction has two cases. A lane that runs must leave the copy equal to the mask, and one that is done must
  // change neither.
  if (copy && !Trip(loop, true, copy).ends_as_mask(*copy)) copy.reset();
  const Trip idle(loop, false, copy);
  for (size_t i = 0; i < uses.size(); ++i) {
    if ((uses[i] > 0 || idle.feeds_mask(i) || i == copy) && !idle.holds(i)) return false;
  }
  return true;
}

GraphPtr unmasked_body(const Node& loop) { return Trip(loop, true).finish(); }

}  // namespace rabbet::passes
