// Collectives.

#include "formats/hlo/rules.h"
#include "formats/hlo/spelling.h"
#include "formats/hlo/text_devices.h"
#include "ir/collectives.h"
#include "ir/reducer.h"

namespace rabbet::formats::hlo {
namespace {

CollectiveAttrs attrs_of(const Site& site, Op op) {
  return {.mode = group_mode(op, site.get_or<int64_t>("channel_id") > 0, site.flag("use_global_device_ids")),
          .groups = site.get_or<std::vector<Dims>>(lists_pairs(op) ? "source_target_pairs" : "replica_groups"),
          .axis = splits_an_axis(op) && site.find<Dims>("dimensions") != nullptr ? site.axis() : 0};
}

// The shapes of a collective's results. Every "-start" op but all-reduce-start has the shape (operands, results, ...).
std::vector<const Shape*> result_arrays(const Site& site, Op op) {
  const bool is_future =
      site.source.opcode.ends_with("-start") && op != Op::AllReduce && site.shape().members.size() > 1;
  return arrays_of({is_future ? &site.shape().members[1] : &site.shape(), 1});
}

// XLA lets one combiner serve operands of several element types, so its op is rebuilt for `element` if needed.
GraphPtr combiner_for(const Site& site, ElementType element) {
  const GraphPtr& written = site.callee("to_apply").graph;
  const std::optional<Op> op = combiner_of(*written);
  return op && written->results.front().element() != element ? combining_region(*op, element) : written;
}

// A collective with several operands becomes one IR op for each.
template <Op op>
Item import_collective(const Site& site) {
  if (site.find<Dims>("slice_sizes") != nullptr) throw site.unimplemented("no support for permuting in place");
  Values arrays = site.leaves();
  const bool resizes = op == Op::AllGather || op == Op::ReduceScatter;
  const std::vector<const Shape*> declared = resizes ? result_arrays(site, op) : std::vector<const Shape*>();
  if (resizes && declared.size() != arrays.size()) throw site.invalid("there must be a result for each operand");
  const SharedAttributes attrs = attrs_of(site, op);
  for (size_t i = 0; i < arrays.size(); ++i) {
    Node node = {.op = op, .operands = {arrays[i]}, .attributes = attrs};
    if (resizes) node.types = {declared[i]->array};
    if (info(op).regions > 0) node.regions = {combiner_for(site, arrays[i].element())};
    if (arrays[i].element() != ElementType::Token) arrays[i] = site.builder.add(std::move(node)).result();
  }
  const bool is_tuple = site.source.shape && site.shape().is_tuple && !site.source.opcode.ends_with("-start");
  return site.shaped(
      is_tuple && site.operands.size() == arrays.size() ? site.operand_tuple().tree() : packed_operands(site).tree(),
      arrays);
}

// In the tuple form, which has no split axis, operand i goes to member i of the group.
Item import_all_to_all(const Site& site) {
  if (site.find<Dims>("dimensions") != nullptr) return import_collective<Op::AllToAll>(site);
  Builder& builder = site.builder;
  Values arrays = site.arrays();
  if (arrays.empty()) throw site.invalid("there must be an operand");
  const Dims dims = arrays.front().dims();
  for (Value& array : arrays) array = builder.reshape(array, concatenated(Dims{1}, dims));
  const Value arrived = add_all_to_all(builder, builder.concatenate(arrays, 0), attrs_of(site, Op::AllToAll), 0, 1);
  std::vector<Item> members;
  for (int64_t i = 0; i < std::ssize(arrays); ++i) {
    members.emplace_back(builder.reshape(builder.slice_axis(arrived, 0, i, i + 1), dims));
  }
  return site.tuple(std::move(members));
}

// The attributes of a send or a receive. A recv-done may omit its source-target pairs, and then uses those of its recv.
CollectiveAttrs transfer_attrs_of(const Site& site, Op op) {
  if (site.flag("is_host_transfer")) {
    throw site.unimplemented("no support for transfers with the host while a program runs; use a host callback");
  }
  CollectiveAttrs attrs = attrs_of(site, op);
  attrs.channel = site.get_or<int64_t>("channel_id");
  const std::string* pairs = site.frontend_attribute(kPairsKey);
  if (pairs == nullptr && op == Op::Receive) {
    const Instruction& start = site.computation.instructions[site.source.operands.front()];
    pairs = Site{start, site.computation, site.callees, site.builder, site.devices}.frontend_attribute(kPairsKey);
  }
  if (pairs == nullptr) return attrs;
  Lexer lexer(*pairs, kPairsKey);
  attrs.groups = parse_groups(lexer);
  return attrs;
}

Item import_send(const Site& site) {
  if (site.operands.size() != 2) throw site.invalid("the operands must be the data and a token");
  for (const Value x : site.operands.front().leaves()) {
    site.builder.add({.op = Op::Send, .operands = {x}, .attributes = transfer_attrs_of(site, Op::Send)});
  }
  return future(site, {site.operands.front()});
}

Item import_send_done(const Site& site) { return site.add({.op = Op::AfterAll}); }

// Every device may start its recv before its send, so blocking here could deadlock. The receive happens at recv-done.
Item import_receive(const Site& site) { return future(site, {}); }

Item import_receive_done(const Site& site) {
  site.only_operand();
  const CollectiveAttrs attrs = transfer_attrs_of(site, Op::Receive);
  Values arrays;
  for (const Type& type : site.leaf_types()) {
    const bool is_token = type.element == ElementType::Token;
    arrays.push_back(
        site.builder
            .add(is_token ? Node{.op = Op::AfterAll} : Node{.op = Op::Receive, .types = {type}, .attributes = attrs})
            .result());
  }
  return site.shaped(tree_of(site.shape()), arrays);
}

constexpr NamedRule kRules[] = {
    {"all-gather", import_collective<Op::AllGather>},
    {"all-gather-done", import_done},
    {"all-gather-start", import_start<import_collective<Op::AllGather>>},
    {"all-reduce", import_collective<Op::AllReduce>},
    {"all-reduce-done", import_identity},
    {"all-reduce-start", import_collective<Op::AllReduce>},
    {"all-to-all", import_all_to_all},
    {"collective-broadcast", import_collective<Op::CollectiveBroadcast>},
    {"collective-permute", import_collective<Op::CollectivePermute>},
    {"collective-permute-done", import_done},
    {"collective-permute-start", import_start<import_collective<Op::CollectivePermute>>},
    {"ragged-all-to-all", refuse},
    {"recv", import_receive},
    {"recv-done", import_receive_done},
    {"reduce-scatter", import_collective<Op::ReduceScatter>},
    {"send", import_send},
    {"send-done", import_send_done},
};

}  // namespace

std::span<const NamedRule> device_rules() { return kRules; }

}  // namespace rabbet::formats::hlo
