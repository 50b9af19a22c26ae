#include "passes/simplify/simplifier.h"

#include <algorithm>

#include "ir/reducer.h"
#include "passes/rewriting.h"
#include "passes/simplify/rules.h"
#include "passes/simplify/zeros.h"

namespace rabbet::passes {
namespace {

// Rules that look through their operand could otherwise recurse along a chain of any length.
constexpr int kMaxDepth = 24;
// A few functions that each call the next twice would otherwise take all memory.
constexpr double kMaxInlinedSize = 1e8;

Value simplify_value(Simplifier& s, const Node& node) {
  if (has(node.op, kElementwise)) return simplify_elementwise(s, node);
  switch (node.op) {
    case Op::Iota: return simplify_iota(s, node);
    case Op::Broadcast: return simplify_broadcast(s, node);
    case Op::Reshape: return simplify_reshape(s, node);
    case Op::Transpose: return simplify_transpose(s, node);
    case Op::Reverse: return simplify_reverse(s, node);
    case Op::Slice: return simplify_slice(s, node);
    case Op::Pad: return simplify_pad(s, node);
    case Op::Concatenate: return simplify_concatenate(s, node);
    case Op::DynamicSlice: return simplify_dynamic_slice(s, node);
    case Op::DynamicUpdateSlice: return simplify_dynamic_update_slice(s, node);
    case Op::Gather: return simplify_gather(s, node);
    case Op::Dot: return simplify_dot(s, node);
    case Op::Convolution: return simplify_convolution(s, node);
    default: return {};
  }
}

Values apply_rules(Simplifier& s, const Node& node, bool may_rewrite) {
  // Removing empty arrays and constant folding always apply, as back ends rely on their results.
  if (Values values = remove_empty(s, node); !values.empty()) return values;
  const bool has_one_result = node.types.size() == 1;
  if (const Value folded = has_one_result ? fold(s, node) : Value{}) return {folded};

  if (!may_rewrite) return {};
  if (const Value value = has_one_result ? simplify_value(s, node) : Value{}) return {value};
  switch (node.op) {
    case Op::Scatter: return simplify_scatter(s, node);
    case Op::Reduce: return simplify_reduce(s, node);
    case Op::Sort: return simplify_sort(s, node);
    default: return {};
  }
}

// How many nodes `graph` has once its calls are inlined. It also counts the calls, in `shared`.
double inlined_size(const Graph& graph, std::unordered_map<const Graph*, double>& known, Sweep& shared) {
  double& size = known[&graph];
  if (size > 0) return size;
  for (const auto& node : graph.nodes) {
    size += 1;
    if (node->op == Op::Call) ++shared.functions[node->regions[0].get()].calls;
    for (const GraphPtr& region : node->regions) size += inlined_size(*region, known, shared);
  }
  return size;
}

GraphPtr sweep_graph(Sweep& shared, const Graph& graph) {
  Simplifier s(shared, graph.name);
  Values parameters;
  parameters.reserve(graph.parameters.size());
  for (Value parameter : graph.parameters) {
    parameters.push_back(s.parameter(parameter.type(), Facts::of(parameter.element())));
  }
  return s.finish(s.inline_graph(graph, parameters));
}

}  // namespace

GraphPtr sweep(const GraphPtr& graph, bool has_rules) {
  Sweep shared = {.has_rules = has_rules};
  std::unordered_map<const Graph*, double> sizes;
  if (const double size = inlined_size(*graph, sizes, shared); size > kMaxInlinedSize) {
    throw Error(ErrorCode::ResourceExhausted, text("'{}' has {} ops once its calls are inlined, and the limit is {}",
                                                   graph->name, size, kMaxInlinedSize));
  }
  return sweep_graph(shared, *graph);
}

Value Simplifier::parameter(Type type, Facts facts) {
  const Value parameter = builder_.parameter(std::move(type));
  values_.resize(parameter.id() + 1);
  values_.back() = {.best = parameter, .facts = facts};
  return parameter;
}

Values Simplifier::inline_graph(const Graph& graph, const Values& arguments) {
  const std::vector<int> uses = count_uses(graph);
  Values built(graph.value_count);
  for (const auto& node : graph.nodes) {
    Value* results = built.data() + node->first_value;
    if (node->op == Op::Parameter) {
      const Value argument = arguments[node->attrs<ParameterAttrs>().number];
      *results = is_empty(argument) ? constant(Literal(argument.type())) : argument;
    } else {
      if (node->location) builder_.set_location(node->location);
      visit(*node, looked_up(built, node->operands), results);
    }
    for (size_t i = 0; i < node->types.size(); ++i) values_[results[i].id()].uses += uses[node->first_value + i];
  }
  return looked_up(built, graph.results);
}

// Calls and control flow are simplified before they are built, as a node with effects cannot be removed afterwards.
void Simplifier::visit(const Node& node, Values operands, Value* results) {
  const auto give = [&](const Values& values) { std::ranges::copy(values, results); };
  if (node.op == Op::Call) return give(inline_graph(callee_of(node), operands));
  if (node.op == Op::While) return give(simplify_loop(*this, node, operands));
  if (node.op == Op::Case) return give(simplify_case(*this, node, operands));

  std::vector<GraphPtr> regions;
  for (const GraphPtr& region : node.regions) regions.push_back(simplified_region(region));
  const Node& copy = builder_.copy(node, std::move(operands), std::move(regions));
  for (int i = 0; i < std::ssize(copy.types); ++i) results[i] = best(copy.result(i));
}

// A function that many calls share, such as a model's layer, is simplified once. What is left of it still passes the
// rules at each call, where more is known of its arguments.
const Graph& Simplifier::callee_of(const Node& call) {
  constexpr int kFewestCalls = 4;
  const GraphPtr& callee = call.regions[0];
  Sweep::Function& function = sweep_.functions[callee.get()];
  if (function.calls < kFewestCalls) return *callee;
  if (!function.simplified) function.simplified = sweep_graph(sweep_, *callee);
  return *function.simplified;
}

GraphPtr Simplifier::simplified_region(const GraphPtr& region) {
  GraphPtr& simplified = sweep_.regions[region];
  if (simplified) return simplified;
  // One shared region for each combiner lets CSE see that two reductions are equal.
  if (const std::optional<Op> op = combiner_of(*region)) {
    const ElementType element = region->results[0].element();
    GraphPtr& combiner = sweep_.combiners[{*op, element}];
    if (!combiner) combiner = combining_region(*op, element);
    return simplified = combiner;
  }
  return simplified = sweep_graph(sweep_, *region);
}

void Simplifier::assume(Value x, bool truth) {
  for (const auto& [value, holds] : {std::pair(x, truth), std::pair(unary(Op::Not, x), !truth)}) {
    const Value known = integer(value.type(), holds ? 1 : 0);
    values_[value.id()].best = known;
  }
}

const Dims& Simplifier::seams_of(Value concatenation) {
  Dims& seams = seams_[concatenation.id()];
  if (!seams.empty()) return seams;
  seams.push_back(0);
  for (Value part : concatenation->operands) seams.push_back(seams.back() + part.dims()[axis_of(concatenation)]);
  return seams;
}

Value Simplifier::like(const Node& node, Values operands, Dims dims) {
  return like(node, std::move(operands), std::move(dims), node.attributes);
}

Value Simplifier::like(const Node& node, Values operands, Dims dims, SharedAttributes attributes) {
  return best(builder_
                  .add({.op = node.op,
                        .operands = std::move(operands),
                        .types = {{node.type().element, std::move(dims)}},
                        .attributes = std::move(attributes),
                        .regions = node.regions,
                        .location = node.location})
                  .result());
}

Value Simplifier::best(Value x) {
  if (x.id() >= std::ssize(values_) || !values_[x.id()].best) settle(*x.node);
  return values_[x.id()].best;
}

Values Simplifier::best(const Node& node) {
  Values results = node.results();
  for (Value& result : results) result = best(result);
  return results;
}

void Simplifier::settle(const Node& node) {
  const int count = static_cast<int>(node.types.size());
  values_.resize(std::max<size_t>(values_.size(), node.first_value + count));
  for (int i = 0; i < count; ++i) {
    const Value result = node.result(i);
    Entry& entry = values_[result.id()];
    entry.best = result;
    entry.facts.has_no_minus_zero = infer_no_minus_zero(result, [&](Value x) { return has_no_minus_zero(x); });
    if (has_range(result.element())) entry.facts.range = infer_range(result, [&](Value x) { return range_of(x); });
  }
  if (node.has_effects()) return;

  const Values better = apply_rules(*this, node, ++depth_ <= kMaxDepth && sweep_.has_rules);
  --depth_;
  for (size_t i = 0; i < better.size(); ++i) {
    if (better[i].type() != node.types[i])
      throw bug("simplifying {} turned {} into {}", node.op, node.types[i], better[i].type());
    values_[node.first_value + i].best = better[i];
  }
}

}  // namespace rabbet::passes
