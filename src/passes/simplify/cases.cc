#include <algorithm>
#include <map>

#include "passes/simplify/captures.h"
#include "passes/simplify/weight.h"

namespace rabbet::passes {
namespace {

// If-conversion: running both branches and selecting costs about one mispredicted jump at this weight and this many
// elements.
constexpr int64_t kMaxSelectedWeight = 16;
constexpr int64_t kMaxSelectedElements = 128;

// The branch that is taken, if only one can be.
const Graph* known_branch(Simplifier& s, const Node& node, Value index) {
  const Range range = s.range_of(index);
  const Wide last = std::ssize(node.regions) - 1;
  if (range.high < 0 || range.low >= last || std::ranges::count(node.regions, node.regions[0]) > last)
    return node.regions.back().get();
  return range.is_exact() ? node.regions[static_cast<size_t>(range.low)].get() : nullptr;
}

// If every branch returns the same argument or constant as result `i`, returns that value outside the case.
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

bool is_cheaper_to_select(const std::vector<GraphPtr>& branches, const Values& common) {
  if (branches.size() != 2) return false;
  int64_t elements = 0;
  for (size_t i = 0; i < common.size(); ++i) {
    if (common[i]) continue;
    const Type& type = branches[0]->results[i].type();
    if (type.element == ElementType::Token || !is_tiny(type)) return false;
    elements += type.size();
  }
  const auto is_small = [](const auto& node) { return node->op == Op::Parameter || is_tiny(*node); };
  int64_t budget = kMaxSelectedWeight;
  return elements <= kMaxSelectedElements && std::ranges::all_of(branches, [&](const GraphPtr& branch) {
           return !branch->has_effects && std::ranges::all_of(branch->nodes, is_small) && spend_weight(*branch, budget);
         });
}

// Fills in the `results` that are still null.
Values select_results(Simplifier& s, Value index, const std::vector<GraphPtr>& branches, const Values& arguments,
                      Values results) {
  const Value takes_second = s.compare(Comparison::Ne, index, s.integer(index.type(), 0));
  const Values first = s.inline_graph(*branches[0], arguments);
  const Values second = s.inline_graph(*branches[1], arguments);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) results[i] = s.select(s.broadcast(takes_second, first[i].dims()), second[i], first[i]);
  }
  return results;
}

}  // namespace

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

  Values common;
  for (size_t i = 0; i < node.types.size(); ++i) common.push_back(common_result(s, branches, captures.passed(), i));
  if (is_cheaper_to_select(branches, common)) return select_results(s, index, branches, captures.passed(), common);

  Values results = s.add({.op = Op::Case,
                          .operands = prepended(index, captures.passed()),
                          .regions = branches,
                          .location = node.location});
  std::map<std::vector<int>, Value> result_by_sources;
  for (size_t i = 0; i < results.size(); ++i) {
    s.narrow(results[i], ranges[i]);
    std::vector<int> sources;
    for (const GraphPtr& branch : branches) sources.push_back(branch->results[i].id());
    results[i] = common[i] ? common[i] : result_by_sources.try_emplace(std::move(sources), results[i]).first->second;
  }
  return results;
}

}  // namespace rabbet::passes
