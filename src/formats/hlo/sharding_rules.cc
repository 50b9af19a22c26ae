// Imports shardings: the attribute on instructions, GSPMD's custom calls, and the custom calls that encode Shardy's
// ops.

#include <algorithm>

#include "formats/hlo/rules.h"
#include "formats/mlir/text_parser.h"
#include "formats/stablehlo/meshes.h"

namespace rabbet::formats::hlo {
namespace {

const std::vector<WrittenSharding>* written_on(const Instruction& instruction, const Devices& devices) {
  const auto* written = find_attribute<std::vector<WrittenSharding>>(instruction.attributes, "sharding");
  return devices.is_partitioned || written == nullptr || written->empty() ? nullptr : written;
}

// Imports a call that enters or leaves a manual region. Its frontend attributes hold the attributes of the original
// sdy.manual_computation, as MLIR text.
Item cross_boundary(const Site& site, Op crossing, std::string_view shardings) {
  mlir::Document document;
  const auto parse = [&](std::string_view source) {
    return mlir::AttributeParser(document, source, "the frontend attributes", 1).attribute();
  };
  mlir::NamedAttributes attributes;
  for (const std::string_view name : {shardings, std::string_view("manual_axes")}) {
    if (const std::string* source = site.frontend_attribute(text("xla.sdy.{}", name)))
      attributes.push_back({name, parse(*source)});
  }
  const stablehlo::AttributeReader op(attributes, site.source.opcode, site.source.location);
  stablehlo::Meshes meshes;
  for (const auto& [name, mesh] : parse(site.devices.meshes)->members) meshes.define(name, op.dictionary_in(*mesh));
  const Values crossed = meshes.cross(site.builder, crossing, site.leaves(), op, shardings);
  if (crossed.size() != site.leaf_types().size()) throw site.invalid("there must be a result for each operand");
  return site.shaped(tree_of(site.shape()), crossed);
}

}  // namespace

std::vector<Sharding> shardings_of(const Instruction& instruction, const std::vector<Type>& types,
                                   const Devices& devices) {
  std::vector<Sharding> shardings(types.size());
  const std::vector<WrittenSharding>* written = written_on(instruction, devices);
  for (size_t i = 0; written != nullptr && i < types.size(); ++i) {
    const WrittenSharding& one = (*written)[std::min(i, written->size() - 1)];
    if (std::optional<Sharding> sharding = sharding_of(one, types[i].rank(), devices.grid.partitions)) {
      shardings[i] = *std::move(sharding);
    } else if (devices.grid.partitions > 1) {
      throw invalid(instruction.location, "{}: the sharding does not suit {}", instruction.opcode, types[i]);
    }
  }
  return shardings;
}

std::optional<Item> import_annotation(const Site& site) {
  const auto target = site.get_or<std::string>("custom_call_target");
  if (target == "xla.sdy.GlobalToLocalShape") return cross_boundary(site, Op::ToLocal, "in_shardings");
  if (target == "xla.sdy.LocalToGlobalShape") return cross_boundary(site, Op::ToGlobal, "out_shardings");
  const std::vector<WrittenSharding>* written = written_on(site.source, site.devices);
  if (written == nullptr || site.operands.size() != 1 || site.operands.front().is_tuple()) return std::nullopt;
  if (site.array().element() == ElementType::Token) return std::nullopt;
  return add_gspmd_call(site.builder, target, site.array(), written->front(), site.devices.grid.partitions,
                        site.source.location);
}

int64_t only_partition(const Site& site) {
  const std::vector<WrittenSharding>* written = written_on(site.source, site.devices);
  return written != nullptr && site.devices.grid.partitions > 1 ? only_partition(written->front()) : -1;
}

Item constrained(const Site& site, Item item) {
  if (written_on(site.source, site.devices) == nullptr) return item;
  Values arrays = item.leaves();
  std::vector<Sharding> shardings = shardings_of(site.source, types_of(arrays), site.devices);
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (shardings[i].closed.empty() || has(arrays[i].op(), kAnnotation)) continue;
    arrays[i] = site.builder.add({.op = Op::Constrain, .operands = {arrays[i]}, .attributes = std::move(shardings[i])})
                    .result();
  }
  return site.shaped(item.tree(), arrays);
}

}  // namespace rabbet::formats::hlo
