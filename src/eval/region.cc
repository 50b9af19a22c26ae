#include "eval/region.h"

#include <algorithm>

#include "eval/elements.h"

namespace rabbet::eval {

Region::Region(const Graph& graph, const Hooks& hooks) : graph_(graph), hooks_(hooks) {
  Slots arguments(graph.parameters.size());
  for (int& slot : arguments) slot = new_slot();
  if (std::optional<Slots> results = flatten(graph, arguments)) {
    results_ = std::move(*results);
    is_flat_ = true;
    return;
  }
  results_.resize(graph.results.size());
  for (int& slot : results_) slot = new_slot();
}

void Region::run() {
  if (!is_flat_) return run_on_literals();
  for (const Step& step : steps_) {
    slots_[step.result] = step.op(slots_[step.operands[0]], slots_[step.operands[1]], slots_[step.operands[2]]);
  }
}

int Region::new_slot(Scalar value) {
  slots_.push_back(value);
  return static_cast<int>(slots_.size()) - 1;
}

std::optional<Region::Slots> Region::flatten(const Graph& graph, const Slots& arguments) {
  Slots slot_of(graph.value_count);
  const auto slots_of = [&](const Values& values) {
    Slots slots;
    for (const Value value : values) slots.push_back(slot_of[value.id()]);
    return slots;
  };
  for (size_t i = 0; i < arguments.size(); ++i) slot_of[graph.parameters[i].id()] = arguments[i];
  for (const auto& node : graph.nodes) {
    if (node->op == Op::Parameter) continue;
    const std::optional<Slots> results = flatten(*node, slots_of(node->operands));
    if (!results) return std::nullopt;
    std::ranges::copy(*results, slot_of.begin() + node->first_value);
  }
  return slots_of(graph.results);
}

std::optional<Region::Slots> Region::flatten(const Node& node, const Slots& operands) {
  if (std::ranges::any_of(node.types, [](const Type& type) { return type.size() != 1; })) return std::nullopt;
  switch (node.op) {
    case Op::Constant: return Slots{new_slot(Elements(node.attrs<Literal>()).get(0))};
    case Op::Broadcast:
    case Op::Reshape: return operands;
    case Op::Call: return flatten(*node.regions[0], operands);
    default: break;
  }
  if (!has(node.op, kElementwise)) return std::nullopt;
  Step step{ScalarOp(node), {}, new_slot()};
  std::ranges::copy(operands, step.operands.begin());
  steps_.push_back(step);
  return Slots{step.result};
}

void Region::run_on_literals() {
  std::vector<Elements> arguments = elements_of(graph_.parameter_types());
  for (size_t i = 0; i < arguments.size(); ++i) arguments[i].set(0, slots_[i]);
  const std::vector<Literal> results = evaluate(graph_, literals_of(arguments), hooks_);
  for (size_t i = 0; i < results.size(); ++i) slots_[results_[i]] = Elements(results[i]).get(0);
}

}  // namespace rabbet::eval
