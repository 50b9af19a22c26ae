#include <algorithm>
#include <cmath>

#include "eval/evaluate.h"
#include "passes/excerpt.h"
#include "passes/passes.h"
#include "replay/diagnosis.h"

namespace rabbet::replay {
namespace {

int64_t count_nans(const Literal& array) {
  if (!is(array.type().element, kFloat | kComplex)) return 0;
  int64_t count = 0;
  for (int64_t i = 0, size = array.type().size(); i < size; ++i)
    count += std::isnan(array.real(i)) || std::isnan(array.real(i, 1));
  return count;
}

// An interpreter that stops at the first NaN.
class Search {
 public:
  // The results are meaningless once `finding` is set.
  Literals run(const Graph& graph, const Literals& arguments) {
    Literals values(graph.value_count);
    std::vector<int> uses_left = count_uses(graph);
    const auto look_up = [&](const Values& wanted) {
      Literals found;
      for (const Value value : wanted) found.push_back(values[value.id()]);
      return found;
    };
    for (const auto& node : graph.nodes) {
      const Literals operands = look_up(node->operands);
      const Literals results =
          node->op == Op::Parameter ? Literals{arguments[node->attrs<ParameterAttrs>().number]} : run(*node, operands);
      if (!finding) {
        if (std::string symptom = nans_made_by(*node, operands, results); !symptom.empty()) {
          const passes::Excerpt alone = passes::excerpt_of(graph, node->results(), node->id);
          finding = {node->op,
                     node->location,
                     std::move(symptom),
                     "",
                     {module_of(alone.graph, "reproducer"), look_up(alone.inputs), results}};
        }
      }
      if (finding) return {};
      std::ranges::copy(results, values.begin() + node->first_value);
      for (const Value operand : node->operands) {
        if (--uses_left[operand.id()] == 0) values[operand.id()] = {};
      }
    }
    return look_up(graph.results);
  }

  std::optional<Finding> finding;

 private:
  Literals run(const Node& node, Literals operands) {
    if (node.op == Op::Call) return run(*node.regions[0], operands);
    if (node.op == Op::Case) {
      const uint64_t index = std::min<uint64_t>(operands[0].integer(0), node.regions.size() - 1);
      return run(*node.regions[index], {operands.begin() + 1, operands.end()});
    }
    if (node.op != Op::While) return eval::evaluate(node, operands, {.custom_call = call_handler});
    while (!finding) {
      const Literals goes_on = run(*node.regions[0], operands);
      if (finding || goes_on.front().integer(0) == 0) break;
      operands = run(*node.regions[1], operands);
    }
    return operands;
  }

  static void call_handler(const Node& node, std::span<void* const> buffers) {
    runtime::bind_custom_call(node)->run(buffers.data(), nullptr);
  }

  // JAX uses constant NaNs as the value to select on failure, so a splat NaN is blamed only on the op that uses it.
  static std::string nans_made_by(const Node& node, const Literals& operands, const Literals& results) {
    const bool only_passes_on = node.op == Op::Parameter || node.op == Op::Call || node.op == Op::While ||
                                node.op == Op::Case || node.op == Op::Barrier;
    if (only_passes_on || results.empty() || node.op == Op::Constant || splat_of(node.result()) != nullptr) return {};
    const auto first = std::ranges::find_if(results, count_nans);
    if (first == results.end()) return {};
    for (size_t i = 0; i < operands.size(); ++i) {
      if (splat_of(node.operand(i)) == nullptr && count_nans(operands[i]) > 0) return {};
    }
    return text("{} of the elements of {} are NaN", count_nans(*first), first->type());
  }
};

}  // namespace

std::optional<Finding> find_nan(const Module& module, const Literals& arguments) {
  Search search;
  search.run(*passes::make_layouts_explicit(passes::expand_intrinsics(module.entry)), arguments);
  return std::move(search.finding);
}

}  // namespace rabbet::replay
