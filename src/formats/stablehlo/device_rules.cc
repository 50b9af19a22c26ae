// Sharding and collectives, as they are on one device.

#include <algorithm>

#include "formats/stablehlo/rules.h"

namespace rabbet::formats::stablehlo {
namespace {

// Whether the device is among those that the attribute lists. One that names a mesh's axes means all of them.
bool takes_part(const Site& site, std::string_view attribute) {
  check_one_device(site.importer, site);
  if (site.find(attribute, mlir::Attribute::Kind::Elements) == nullptr) return true;
  const Dims devices = site.integers(attribute);
  if (std::ranges::any_of(devices, [](int64_t id) { return id > 0; })) {
    throw site.unimplemented("no support for several devices, but {} names {}", attribute, join(devices));
  }
  return contains(devices, 0);
}

Values import_sharding(Site& site) {
  check_one_device(site.importer, site);
  return import_identity(site);
}

Values import_sharding_group(Site& site) {
  check_one_device(site.importer, site);
  return {};
}

Values import_computation(Site& site) {
  check_one_device(site.importer, site);
  return site.importer.inline_region(site.region(0), site.operands, site.builder, site.location());
}

Values import_device_id(Site& site) {
  check_one_device(site.importer, site);
  return {site.builder.constant(Literal::scalar(ElementType::U32, 0))};
}

// A group of one gathers, exchanges or reduces nothing, though a reduction still promotes. Any operand beyond the
// results says which device is the root.
Values import_collective(Site& site) {
  takes_part(site, "replica_groups");
  Values results;
  for (uint32_t i = 0; i < site.source.results.count; ++i) {
    results.push_back(site.builder.convert(site.operand(i), site.declared_result(i).array.element));
  }
  return results;
}

// A device that nothing is sent to gets zeros.
Values add_transfer(Site& site, std::string_view attribute) {
  Values results = import_collective(site);
  if (takes_part(site, attribute)) return results;
  for (Value& result : results) result = site.builder.splat(result.type(), 0);
  return results;
}

Values import_collective_permute(Site& site) { return add_transfer(site, "source_target_pairs"); }

Values import_rooted_collective(Site& site) { return add_transfer(site, "replica_groups"); }

constexpr NamedRule kRules[] = {
    {"all_gather", import_collective},
    {"all_reduce", import_collective},
    {"all_to_all", import_collective},
    {"builtin.unrealized_conversion_cast", import_identity},  // Between VHLO's types and those that Shardy takes.
    {"collective_broadcast", import_rooted_collective},
    {"collective_permute", import_collective_permute},
    {"collective_reduce", import_rooted_collective},
    {"cross-replica-sum", import_collective},
    {"partition_id", import_device_id},
    {"reduce_scatter", import_collective},
    {"replica_id", import_device_id},
    {"sdy.all_gather", import_sharding},
    {"sdy.all_reduce", import_sharding},
    {"sdy.all_slice", import_sharding},
    {"sdy.all_to_all", import_sharding},
    {"sdy.collective_permute", import_sharding},
    {"sdy.data_flow_edge", import_sharding},
    {"sdy.manual_computation", import_computation},
    {"sdy.named_computation", import_computation},
    {"sdy.propagation_barrier", import_sharding},
    {"sdy.reduce_scatter", import_sharding},
    {"sdy.replicated_to_unreduced", import_sharding},
    {"sdy.reshard", import_sharding},
    {"sdy.sharded_to_unreduced", import_sharding},
    {"sdy.sharding_constraint", import_sharding},
    {"sdy.sharding_group", import_sharding_group},
};

}  // namespace

void check_one_device(const Importer& importer, const AttributeReader& owner) {
  if (importer.device_count() <= 1) return;
  throw owner.unimplemented("no support for several devices, but the program is for {}", importer.device_count());
}

std::span<const NamedRule> device_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
