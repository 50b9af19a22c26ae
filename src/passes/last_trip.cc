// A loop may carry a value that no iteration reads, only so that its final value is a result. A leapfrog integrator
// does that with the log density, and a training loop with the loss. This pass computes such values only in the last
// iteration:
//
//   next = step(state)
//   loss = goes_on(next) ? loss : costly(state)

#include <algorithm>

#include "passes/batch/census.h"
#include "passes/excerpt.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// Deferring work forces its inputs into memory. So there must be this much work for each element of those inputs, and
// this much in all.
constexpr double kLeastWorkForInput = 6, kLeastWork = 500;

std::optional<Values> defer(Builder& builder, const Node& loop, const Surroundings& around) {
  const Graph &condition = *loop.regions[0], &body = *loop.regions[1];
  const std::vector<int> tested = count_uses(condition), uses = count_uses(body);
  const auto is_cheap = [&](const auto& node) {
    return node->regions.empty() && (node->op == Op::Parameter || is_tiny(node->type()));
  };
  Dims unread;
  Values wanted;
  for (int64_t i = 0; i < std::ssize(body.results); ++i) {
    const Value next = body.results[i];
    if (tested[condition.parameters[i].id()] > 0 || uses[body.parameters[i].id()] > 0 || uses[next.id()] > 1) continue;
    unread.push_back(i);
    wanted.push_back(next);
  }
  if (unread.empty() || !std::ranges::all_of(condition.nodes, is_cheap)) return std::nullopt;
  double work = 0, stored = 0;
  const auto [cone, inputs] = exclusive_cone(wanted, uses, [&](const Node& node) {
    work += work_of(node);
    return true;
  });
  for (const Value input : inputs) stored += input.op() == Op::Parameter ? 0 : static_cast<double>(input.type().size());
  if (work < std::max(kLeastWork, kLeastWorkForInput * stored)) return std::nullopt;

  Builder trip(body.name), last("last"), earlier("earlier");
  Values table(body.value_count);
  for (const auto& node : body.nodes) copy_node(trip, *node, table);
  Values next = looked_up(table, body.results), operands = looked_up(table, inputs);
  for (const int64_t i : unread) operands.push_back(next[i] = table[body.parameters[i].id()]);
  Values in_last, in_earlier;
  for (const Value operand : operands) {
    in_last.push_back(last.parameter(operand.type()));
    in_earlier.push_back(earlier.parameter(operand.type()));
  }
  in_last.resize(inputs.size());
  const Node& choice =
      trip.add({.op = Op::Case,
                .operands = prepended(trip.splice(condition, next).front(), operands),
                .regions = {last.finish(last.splice(*cone, in_last)),
                            earlier.finish({in_earlier.begin() + std::ssize(inputs), in_earlier.end()})}});
  for (const Value result : choice.results()) next[unread[result.index]] = result;
  return builder.copy(loop, looked_up(around.table, loop.operands), {loop.regions[0], trip.finish(next)}).results();
}

}  // namespace

GraphPtr defer_to_last_trips(const GraphPtr& graph) {
  // The recursive call reaches the loops that are nested in those just rewritten.
  GraphPtr deferred =
      expand_outermost(graph, [](const Node& node) { return node.op == Op::While && !node.has_effects(); }, &defer);
  return deferred == graph ? graph : defer_to_last_trips(deferred);
}

}  // namespace rabbet::passes
