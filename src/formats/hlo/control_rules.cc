// Tuples, calls, control flow and feeds.

#include <algorithm>

#include "formats/formulas.h"
#include "formats/hlo/rules.h"
#include "formats/hlo_text.h"

namespace rabbet::formats::hlo {
namespace {

Item import_tuple(const Site& site) { return site.operand_tuple(); }

Item member_of(const Site& site, int64_t index) {
  const Item& tuple = site.only_operand();
  if (index < 0 || index >= std::ssize(tuple.members())) throw site.invalid("{} has no member {}", tuple, index);
  return tuple.members()[index];
}

Item import_get_tuple_element(const Site& site) { return member_of(site, site.get<int64_t>("index")); }

// The IR already keeps side effects in order, so the dependency is dropped.
Item import_add_dependency(const Site& site) {
  if (site.operands.size() != 2) throw site.invalid("the number of operands must be 2, got {}", site.operands.size());
  return site.operands.front();
}

Item add_on_leaves(const Site& site, Op op, std::vector<GraphPtr> regions, const TupleTree& result) {
  return site.shaped(result,
                     site.builder.add({.op = op, .operands = site.leaves(), .regions = std::move(regions)}).results());
}

Item import_barrier(const Site& site) { return add_on_leaves(site, Op::Barrier, {}, site.only_operand().tree()); }

Item add_call(const Site& site, const Callee& callee) {
  return add_on_leaves(site, Op::Call, {callee.graph}, callee.result_tree);
}

Item import_call(const Site& site) {
  const std::string* composite = site.frontend_attribute("composite.name");
  const std::string_view formula = composite != nullptr ? formula_for_composite(*composite, site.leaves()) : "";
  if (!formula.empty()) return add_formula(site.builder, formula, site.leaves(), site.source.location);
  return add_call(site, site.callee("to_apply"));
}

Item import_fusion(const Site& site) { return add_call(site, site.callee("calls")); }

Item import_while(const Site& site) {
  return add_on_leaves(site, Op::While, {site.callee("condition").graph, site.callee("body").graph},
                       site.only_operand().tree());
}

// Wraps `branch` in a graph that takes all of `arguments`, and passes on only the ones at `places`.
GraphPtr widened(const GraphPtr& branch, const Values& arguments, const Dims& places) {
  if (places == all_axes(std::ssize(arguments))) return branch;
  Builder builder(branch->name);
  Values parameters, used;
  for (const Value argument : arguments) parameters.push_back(builder.parameter(argument.type()));
  for (const int64_t place : places) used.push_back(parameters[place]);
  return builder.finish(builder.splice(*branch, used));
}

// Each branch of HLO's conditional has its own operand, while every branch of the IR's Case takes all the operands.
Item import_conditional(const Site& site) {
  const Dims* listed = site.find<Dims>("branch_computations");
  const Dims branches = listed != nullptr
                            ? *listed
                            : concatenated(site.get<Dims>("true_computation"), site.get<Dims>("false_computation"));
  if (branches.empty() || site.operands.size() != branches.size() + 1 || site.operands.front().is_tuple()) {
    throw site.invalid("there must be an index, and an operand for each of one or more branches");
  }

  Values arguments;
  std::vector<Dims> places(branches.size());
  const auto instructions = std::span(site.source.operands).subspan(1);
  for (size_t i = 0; i < branches.size(); ++i) {
    const Item& operand = site.operands[i + 1];
    const Values leaves = operand.leaves();
    const Graph& branch = *site.callees[branches[i]].graph;
    if (types_of(leaves) != branch.parameter_types()) {
      throw site.invalid("'{}' takes ({}), got {}", branch.name, join(branch.parameter_types(), ", "), operand);
    }
    if (const size_t first = std::ranges::find(instructions, instructions[i]) - instructions.begin(); first < i) {
      places[i] = places[first];
      continue;
    }
    for (const Value leaf : leaves) {
      places[i].push_back(std::ssize(arguments));
      arguments.push_back(leaf);
    }
  }

  const Value index = site.operands.front().array();
  Node node = {.op = Op::Case, .operands = arguments};
  node.operands.insert(node.operands.begin(), index);
  for (size_t i = 0; i < branches.size(); ++i) {
    node.regions.push_back(widened(site.callees[branches[i]].graph, arguments, places[i]));
  }
  // A true predicate picks HLO's first branch, but is index 1 to the IR's Case.
  if (index.element() == ElementType::Pred) std::ranges::reverse(node.regions);
  return site.shaped(site.callees[branches.front()].result_tree, site.builder.add(std::move(node)).results());
}

Item zeros(const Site& site, const Shape& shape) {
  Values leaves;
  for (const Shape* array : arrays_of({&shape, 1})) leaves.push_back(site.builder.splat(array->array, 0));
  return site.shaped(tree_of(shape), leaves);
}

Item import_async_start(const Site& site) { return future(site, {import_tuple(site), import_fusion(site)}); }

// Only the host can serve an infeed or an outfeed, so each becomes a custom call.
template <const std::string_view& target>
Item import_feed(const Site& site) {
  Node node = {.op = Op::CustomCall,
               .operands = site.leaves(),
               .types = site.leaf_types(),
               .attributes = CustomCallAttrs{.target = std::string(target), .has_side_effect = true}};
  return site.shaped(tree_of(site.shape()), site.builder.add(std::move(node)).results());
}

constexpr NamedRule kRules[] = {
    {"add-dependency", import_add_dependency},
    {"async-done", import_done},
    {"async-start", import_async_start},
    {"async-update", import_identity},
    {"call", import_call},
    {"conditional", import_conditional},
    {"copy", import_identity},
    {"copy-done", import_done},
    {"copy-start", import_start<import_identity>},
    {"domain", import_identity},
    {"fusion", import_fusion},
    {"get-tuple-element", import_get_tuple_element},
    {"infeed", import_feed<kInfeedTarget>},
    {"opt-barrier", import_barrier},
    {"outfeed", import_feed<kOutfeedTarget>},
    {"tuple", import_tuple},
    {"while", import_while},
};

}  // namespace

Item future(const Site& site, std::vector<Item> members) {
  const std::vector<Shape>& declared = site.shape().members;
  while (members.size() < declared.size()) members.push_back(zeros(site, declared[members.size()]));
  return site.tuple(std::move(members));
}

Item import_done(const Site& site) { return member_of(site, 1); }

std::span<const NamedRule> control_rules() { return kRules; }

}  // namespace rabbet::formats::hlo
