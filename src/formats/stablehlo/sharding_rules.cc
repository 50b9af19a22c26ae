// Imports the sharding annotations of Shardy and of GSPMD.

#include "formats/hlo/proto_devices.h"
#include "formats/hlo/text_devices.h"
#include "formats/stablehlo/rules.h"

namespace rabbet::formats::stablehlo {
namespace {

using Kind = mlir::Attribute::Kind;

WrittenSharding gspmd_sharding_of(const AttributeReader& owner) {
  const std::string_view written = owner.string("mhlo.sharding", "");
  if (written.empty()) return {};
  try {
    hlo::Lexer lexer(written, "");
    // TensorFlow writes a serialised OpSharding instead of text.
    const std::vector<WrittenSharding> shardings =
        lexer.sees("{") ? hlo::parse_shardings(lexer) : hlo::decode_shardings({written, written.data()});
    return shardings.empty() ? WrittenSharding() : shardings.front();
  } catch (const Error& error) {
    throw owner.invalid("mhlo.sharding: {}", error.message());
  }
}

void note_shardings(const mlir::Document& document, const mlir::Operation& op, PartitionCount& count) {
  const AttributeReader owner(op.attributes, document.op_names[op.name], op.location);
  count.note(gspmd_sharding_of(owner));
  count.has_manual |= owner.name() == "sdy.manual_computation";
  for (const std::string_view list : {"arg_attrs", "res_attrs"}) {
    for (const mlir::NamedAttribute& port : owner.array(list))
      count.note(gspmd_sharding_of(owner.dictionary_in(*port.value)));
  }
  for (const mlir::Region& region : op.regions) {
    for (const mlir::Operation& inner : region.operations) note_shardings(document, inner, count);
  }
}

// Also imports Shardy's collectives, which act on global arrays and change nothing but the sharding.
Values import_constraint(Site& site) {
  const std::string_view name = site.find("sharding", Kind::Dictionary) != nullptr ? "sharding" : "out_sharding";
  if (site.find(name, Kind::Dictionary) == nullptr) return import_identity(site);
  return {site.importer.meshes().constrain(site.builder, site.operand(0), site.dictionary(name))};
}

Values import_named_computation(Site& site) {
  return site.importer.inline_region(site.region(0), site.operands, site.builder, site.location());
}

Values import_manual_computation(Site& site) {
  const Meshes& meshes = site.importer.meshes();
  site.operands = meshes.cross(site.builder, Op::ToLocal, site.operands, site, "in_shardings");
  return meshes.cross(site.builder, Op::ToGlobal, import_named_computation(site), site, "out_shardings");
}

Values import_nothing(Site& /*site*/) { return {}; }

constexpr NamedRule kRules[] = {
    {"builtin.unrealized_conversion_cast", import_identity},  // Casts between VHLO's types and the builtin ones.
    {"sdy.all_gather", import_constraint},
    {"sdy.all_reduce", import_constraint},
    {"sdy.all_slice", import_constraint},
    {"sdy.all_to_all", import_constraint},
    {"sdy.collective_permute", import_constraint},
    {"sdy.data_flow_edge", import_constraint},
    {"sdy.manual_computation", import_manual_computation},
    {"sdy.named_computation", import_named_computation},
    {"sdy.propagation_barrier", import_identity},
    {"sdy.reduce_scatter", import_constraint},
    {"sdy.replicated_to_unreduced", import_constraint},
    {"sdy.reshard", import_constraint},
    {"sdy.sharded_to_unreduced", import_constraint},
    {"sdy.sharding_constraint", import_constraint},
    {"sdy.sharding_group", import_nothing},
};

}  // namespace

int64_t implied_partitions(const Importer& importer) {
  PartitionCount count;
  note_shardings(importer.document(), importer.document().module, count);
  if (count.has_manual) count.most = std::max(count.most, importer.meshes().largest());
  return count.implied(importer.options.partitions);
}

Sharding sharding_of_port(const Importer& importer, const AttributeReader& port, int64_t rank) {
  if (port.find("sdy.sharding", Kind::Dictionary) != nullptr) {
    return importer.meshes().sharding_of(port.dictionary("sdy.sharding"), rank);
  }
  if (auto sharding = sharding_of(gspmd_sharding_of(port), rank, importer.grid.partitions)) return *sharding;
  throw port.invalid("the sharding {} does not suit an array of rank {}", port.string("mhlo.sharding"), rank);
}

std::optional<Value> import_gspmd_call(const Site& site, std::string_view target) {
  if (site.operands.size() != 1 || site.operand(0).element() == ElementType::Token) return std::nullopt;
  return add_gspmd_call(site.builder, target, site.operand(0), gspmd_sharding_of(site), site.importer.grid.partitions,
                        site.location());
}

int64_t only_partition(const Site& site) {
  if (const auto shardings = site.array("sdy.sharding"); !shardings.empty()) {
    return site.importer.meshes().only_partition(site.dictionary_in(*shardings.front().value));
  }
  return only_partition(gspmd_sharding_of(site));
}

std::span<const NamedRule> sharding_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
