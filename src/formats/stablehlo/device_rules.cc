// Collectives.

#include <algorithm>

#include "formats/stablehlo/rules.h"
#include "ir/collectives.h"
#include "ir/reducer.h"

namespace rabbet::formats::stablehlo {
namespace {

using Kind = mlir::Attribute::Kind;

// Reads replica groups or pairs. In the attribute, groups of unequal sizes are padded with -1.
std::vector<Dims> groups_of(const Site& site, std::string_view name) {
  if (site.find(name, Kind::Dictionary) != nullptr) return site.importer.meshes().groups_of(site.dictionary(name));
  const Dims ids = site.integers(name);
  if (ids.empty()) return {};
  const Dims& shape = site.get(name, Kind::Elements).dims;
  std::vector<Dims> groups = in_groups(ids, shape.empty() ? 1 : shape.back(), site.location());
  for (Dims& group : groups) std::erase(group, -1);
  return groups;
}

// The group mode is chosen by the rules of the op `like`.
CollectiveAttrs attrs_of(const Site& site, Op like, int64_t axis = 0) {
  const std::string_view name = lists_pairs(like) ? "source_target_pairs" : "replica_groups";
  return {.mode = group_mode(like, channel_of(site) > 0, site.flag("use_global_device_ids")),
          .groups = groups_of(site, name),
          .axis = axis};
}

Value add(const Site& site, Op op, Value x, const CollectiveAttrs& attrs, std::vector<Type> types = {}) {
  return site.add({.op = op, .operands = {x}, .types = std::move(types), .attributes = attrs}).front();
}

// Iterates over results, not operands, as a collective with a dynamic root has one more operand that holds the roots.
Values for_each_result(const Site& site, FunctionRef<Value(size_t i)> import) {
  Values results;
  for (uint32_t i = 0; i < site.source.results.count; ++i) results.push_back(import(i));
  return results;
}

Value add_reduction(const Site& site, Op op, size_t i, const CollectiveAttrs& attrs) {
  const Value x = site.builder.convert(site.operand(i), site.declared_result(i).array.element);
  const GraphPtr combiner = site.name() == "cross-replica-sum" ? combining_region(Op::Add, x.element())
                                                               : site.scalar_region(0, scalar_types({x}, 2));
  const Type type = op == Op::AllReduce ? x.type() : site.result_type(i);
  return site.add({.op = op, .operands = {x}, .types = {type}, .attributes = attrs, .regions = {combiner}}).front();
}

Values import_all_reduce(Site& site) {
  return for_each_result(
      site, [&](size_t i) { return add_reduction(site, Op::AllReduce, i, attrs_of(site, Op::AllReduce)); });
}

Values import_reduce_scatter(Site& site) {
  return {add_reduction(site, site.op, 0, attrs_of(site, site.op, site.integer("scatter_dimension")))};
}

Values import_all_gather(Site& site) {
  const CollectiveAttrs attrs = attrs_of(site, site.op, site.integer("all_gather_dim"));
  return for_each_result(site,
                         [&](size_t i) { return add(site, site.op, site.operand(i), attrs, {site.result_type(i)}); });
}

Values import_all_to_all(Site& site) {
  const CollectiveAttrs attrs = attrs_of(site, site.op, site.integer("split_dimension"));
  const int64_t join_axis = site.integer("concat_dimension"), count = site.integer("split_count");
  return for_each_result(site, [&](size_t i) {
    const Value x = site.operand(i);
    const auto is_axis = [&](int64_t axis) { return 0 <= axis && axis < x.type().rank(); };
    if (!is_axis(attrs.axis) || !is_axis(join_axis) || count < 1 || count > kMostDevices ||
        x.dims()[attrs.axis] % count != 0) {
      throw site.invalid("{} cannot be cut into {} along axis {} and joined along {}", x.type(), count, attrs.axis,
                         join_axis);
    }
    if (!attrs.groups.empty() && std::ssize(attrs.groups.front()) != count) {
      throw site.invalid("split_count is {}, but a group has {}", count, attrs.groups.front().size());
    }
    return add_all_to_all(site.builder, x, attrs, join_axis, count);
  });
}

Values import_collective_permute(Site& site) { return {add(site, site.op, site.operand(0), attrs_of(site, site.op))}; }

// Returns the root's index within each group for result `i`, and the size of the groups.
std::pair<Value, int64_t> dynamic_root(const Site& site, const CollectiveAttrs& attrs, size_t i) {
  const Value roots = site.operand(site.source.results.count);
  if (attrs.groups.empty() || roots.dims() != Dims{site.source.results.count}) {
    throw site.invalid("a dynamic root needs groups, and an index for each result");
  }
  const auto place = static_cast<int64_t>(i);
  const Value root = site.builder.reshape(site.builder.slice_axis(roots, 0, place, place + 1), {});
  return {site.builder.convert(root, ElementType::S32), std::ssize(attrs.groups.front())};
}

// With a dynamic root, each member broadcasts in turn, and a select keeps the root's value.
Values import_collective_broadcast(Site& site) {
  CollectiveAttrs attrs = attrs_of(site, site.op);
  Builder& builder = site.builder;
  return for_each_result(site, [&](size_t i) {
    if (!site.flag("has_dynamic_root")) return add(site, site.op, site.operand(i), attrs);
    const auto [root, size] = dynamic_root(site, attrs, i);
    Value result = builder.splat(site.operand(i).type(), 0);
    for (int64_t place = 0; place < size; ++place) {
      const Value is_root =
          builder.compare(Comparison::Eq, root, builder.splat(root.type(), static_cast<double>(place)));
      result =
          builder.select(builder.broadcast(is_root, result.dims()), add(site, site.op, site.operand(i), attrs), result);
      for (Dims& group : attrs.groups) std::ranges::rotate(group, group.begin() + 1);
    }
    return result;
  });
}

// Lowers to an all-reduce whose result is zeroed on all devices but the root. A device finds its index in the group by
// a reduce-scatter of an iota.
Values import_collective_reduce(Site& site) {
  const CollectiveAttrs attrs = attrs_of(site, Op::AllReduce);
  Builder& builder = site.builder;
  if (attrs.groups.empty() || attrs.mode == GroupMode::WholeReplicas) {
    throw site.unimplemented("no support for groups that do not list their devices");
  }
  const int64_t size = std::ssize(attrs.groups.front());
  const Type index = {ElementType::S32, {}};
  const Value place = builder.reshape(site.add({.op = Op::ReduceScatter,
                                                .operands = {builder.iota({index.element, {size}}, 0)},
                                                .types = {{index.element, {1}}},
                                                .attributes = attrs,
                                                .regions = {combining_region(Op::Maximum, index.element)}})
                                          .front(),
                                      {});
  return for_each_result(site, [&](size_t i) {
    const Value root = site.flag("has_dynamic_root") ? dynamic_root(site, attrs, i).first : builder.splat(index, 0);
    const Value total = add_reduction(site, Op::AllReduce, i, attrs);
    const Value is_root = builder.broadcast(builder.compare(Comparison::Eq, place, root), total.dims());
    return builder.select(is_root, total, builder.splat(total.type(), 0));
  });
}

constexpr NamedRule kRules[] = {
    {"all_gather", import_all_gather},
    {"all_reduce", import_all_reduce},
    {"all_to_all", import_all_to_all},
    {"collective_broadcast", import_collective_broadcast},
    {"collective_permute", import_collective_permute},
    {"collective_reduce", import_collective_reduce},
    {"cross-replica-sum", import_all_reduce},
    {"partition_id", import_plain},
    {"reduce_scatter", import_reduce_scatter},
    {"replica_id", import_plain},
};

}  // namespace

int64_t channel_of(const Site& site) {
  return site.integer("channel_id", site.dictionary("channel_handle").integer("handle", 0));
}

CollectiveAttrs transfer_attrs_of(const Site& site) {
  CollectiveAttrs attrs = attrs_of(site, site.op);
  attrs.channel = channel_of(site);
  return attrs;
}

std::span<const NamedRule> device_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
