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

// Simplifies one iteration of a masked loop, assuming that the mask is all true or all false.
class Trip {
 public:
  Trip(const Node& loop, bool truth) : s_(sweep_, loop.regions[1]->name) {
    const Graph &condition = *loop.regions[0], &body = *loop.regions[1];
    // Hoisting may pass one array in twice, once for each region.
    std::unordered_map<int, Value> captures;
    for (size_t i = 0; i < loop.types.size(); ++i) {
      const Value parameter = s_.parameter(loop.types[i], Facts::of(loop.types[i].element));
      parameters_.push_back(parameter);
      const bool is_captured = passes_through(body, i);
      carries_.push_back(is_captured ? captures.try_emplace(loop.operand(i).id(), parameter).first->second : parameter);
    }
    const Excerpt mask = excerpt_of(condition, {any_of_mask(loop)->operand(0)});
    Values arguments;
    for (const Value input : mask.inputs) {
      masking_.push_back(input->attrs<ParameterAttrs>().number);
      arguments.push_back(carries_[masking_.back()]);
    }
    s_.assume(s_.inline_graph(*mask.graph, arguments).front(), truth);
    for (Value& carry : carries_) carry = s_.best(carry);
    results_ = s_.inline_graph(body, carries_);
    for (size_t i = 0; i < results_.size(); ++i) {
      if (passes_through(body, i)) results_[i] = carries_[i] = parameters_[i];
    }
  }

  bool holds(size_t carry) const { return results_[carry] == carries_[carry]; }
  bool feeds_mask(size_t carry) const { return contains(masking_, static_cast<int64_t>(carry)); }
  GraphPtr finish() { return s_.finish(results_); }

 private:
  Sweep sweep_;
  Simplifier s_;
  Values parameters_, carries_, results_;
  Dims masking_;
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

bool lanes_hold_when_done(const Node& loop, std::span<const int> uses) {
  const Trip idle(loop, false);
  for (size_t i = 0; i < uses.size(); ++i) {
    if ((uses[i] > 0 || idle.feeds_mask(i)) && !idle.holds(i)) return false;
  }
  return true;
}

GraphPtr unmasked_body(const Node& loop) { return Trip(loop, true).finish(); }

}  // namespace rabbet::passes
