// Tuples, calls and control flow; and collectives.

#include <algorithm>

#include "formats/hlo/rules.h"
#include "formats/hlo_text.h"

namespace rabbet::formats::hlo {
namespace {

Item import_identity(const Site& site) { return site.only_operand(); }

Item import_tuple(const Site& site) { return site.tuple(site.operands); }

Item member_of(const Site& site, int64_t index) {
  const Item& tuple = site.only_operand();
  if (index < 0 || index >= std::ssize(tuple.members())) throw site.invalid("{} has no member {}", tuple, index);
  return tuple.members()[index];
}

Item import_get_tuple_element(const Site& site) { return member_of(site, site.get<int64_t>("index")); }

// Effects keep their order anyway.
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

Item import_call(const Site& site) { return add_call(site, site.callee("to_apply")); }

Item import_fusion(const Site& site) { return add_call(site, site.callee("calls")); }

Item import_while(const Site& site) {
  return add_on_leaves(site, Op::While, {site.callee("condition").graph, site.callee("body").graph},
                       site.only_operand().tree());
}

// `branch` as a graph that takes all of `arguments`, and uses those at `places`.
GraphPtr widened(const GraphPtr& branch, const Values& arguments, const Dims& places) {
  if (places == all_axes(std::ssize(arguments))) return branch;
  Builder builder(branch->name);
  Values parameters, used;
  for (const Value argument : arguments) parameters.push_back(builder.parameter(argument.type()));
  for (const int64_t place : places) used.push_back(parameters[place]);
  return builder.finish(builder.splice(*branch, used));
}

// Each of HLO's branches has an operand of its own, while all of the IR's take the same.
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
  // True picks HLO's first branch.
  if (index.element() == ElementType::Pred) std::ranges::reverse(node.regions);
  return site.shaped(site.callees[branches.front()].result_tree, site.builder.add(std::move(node)).results());
}

Item zeros(const Site& site, const Shape& shape) {
  Values leaves;
  for (const Shape* array : arrays_of({&shape, 1})) leaves.push_back(site.builder.splat(array->array, 0));
  return site.shaped(tree_of(shape), leaves);
}

// Asynchronous work is done at once. What follows `members` in its shape is context that nothing reads.
Item future(const Site& site, std::vector<Item> members) {
  const std::vector<Shape>& declared = site.shape().members;
  while (members.size() < declared.size()) members.push_back(zeros(site, declared[members.size()]));
  return site.tuple(std::move(members));
}

Item import_async_start(const Site& site) { return future(site, {import_tuple(site), import_fusion(site)}); }

Item import_done(const Site& site) { return member_of(site, 1); }

Item packed_operands(const Site& site) {
  return site.operands.size() == 1 ? site.operands.front() : import_tuple(site);
}

// What only another device or the host could answer is a custom call, so that the program can at least be looked at.
Item import_as_call(const Site& site, const Shape& shape, CustomCallAttrs call) {
  std::vector<Type> types;
  for (const Shape* array : arrays_of({&shape, 1})) types.push_back(array->array);
  Node node = {
      .op = Op::CustomCall, .operands = site.leaves(), .types = std::move(types), .attributes = std::move(call)};
  return site.shaped(tree_of(shape), site.builder.add(std::move(node)).results());
}

std::optional<Item> import_across_devices(const Site& site, std::string_view attribute) {
  const auto groups = site.get_or<std::vector<Dims>>(attribute);
  const auto names_others = [](const Dims& group) { return std::ranges::count(group, 0) < std::ssize(group); };
  if (!site.has_peers && std::ranges::none_of(groups, names_others)) return std::nullopt;
  // All starts but that of all-reduce return their operands before their results.
  const std::string& opcode = site.source.opcode;
  const bool is_future = opcode.ends_with("-start") && opcode != "all-reduce-start" && site.shape().members.size() > 1;
  return import_as_call(site, is_future ? site.shape().members[1] : site.shape(),
                        {.target = opcode + " across devices"});
}

// A group of one gathers, exchanges or reduces nothing.
Item import_collective(const Site& site) {
  if (std::optional<Item> call = import_across_devices(site, "replica_groups")) return *call;
  return site.source.opcode == "all-to-all" && site.find<Dims>("dimensions") == nullptr ? import_tuple(site)
                                                                                        : packed_operands(site);
}

// A device that nothing is sent to gets zeros.
Item import_permute(const Site& site) {
  if (std::optional<Item> call = import_across_devices(site, "source_target_pairs")) return *call;
  Item sent = packed_operands(site);
  if (!site.get_or<std::vector<Dims>>("source_target_pairs").empty()) return sent;
  Values leaves = sent.leaves();
  for (Value& leaf : leaves) leaf = site.builder.splat(leaf.type(), 0);
  return site.shaped(sent.tree(), leaves);
}

template <Rule rule>
Item import_start(const Site& site) {
  return future(site, {packed_operands(site), rule(site)});
}

Item import_device_id(const Site& site) { return site.builder.constant(Literal::scalar(ElementType::U32, 0)); }

template <const std::string_view& target>
Item import_feed(const Site& site) {
  return import_as_call(site, site.shape(), {.target = std::string(target), .has_side_effect = true});
}

Item refuse_transfer(const Site& site) {
  throw site.unimplemented("no support for transfers while a program runs; use a host callback");
}

constexpr NamedRule kRules[] = {
    {"add-dependency", import_add_dependency},
    {"all-gather", import_collective},
    {"all-gather-done", import_done},
    {"all-gather-start", import_start<import_collective>},
    {"all-reduce", import_collective},
    {"all-reduce-done", import_identity},
    {"all-reduce-start", import_collective},
    {"all-to-all", import_collective},
    {"async-done", import_done},
    {"async-start", import_async_start},
    {"async-update", import_identity},
    {"call", import_call},
    {"collective-broadcast", import_collective},
    {"collective-permute", import_permute},
    {"collective-permute-done", import_done},
    {"collective-permute-start", import_start<import_permute>},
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
    {"partition-id", import_device_id},
    {"ragged-all-to-all", refuse},
    {"recv", refuse_transfer},
    {"recv-done", refuse_transfer},
    {"reduce-scatter", import_collective},
    {"replica-id", import_device_id},
    {"send", refuse_transfer},
    {"send-done", refuse_transfer},
    {"tuple", import_tuple},
    {"while", import_while},
};

}  // namespace

std::span<const NamedRule> control_rules() { return kRules; }

}  // namespace rabbet::formats::hlo
