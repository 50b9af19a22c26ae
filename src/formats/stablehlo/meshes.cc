#include "formats/stablehlo/meshes.h"

#include <algorithm>

namespace rabbet::formats::stablehlo {
namespace {

using Parts = std::vector<Mesh::Part>;

Mesh read_mesh(const AttributeReader& described) {
  Mesh mesh = {.ids = described.integers("device_ids")};
  for (const mlir::NamedAttribute& member : described.array("axes")) {
    const AttributeReader axis = described.dictionary_in(*member.value);
    mesh.names.emplace_back(axis.string("name"));
    mesh.sizes.push_back(axis.integer("size"));
  }
  return mesh;
}

// Appends the axes and sub-axes that `owner` lists under `name`, if they are on the mesh's `axes`. Returns the product
// of their sizes, which is the number of shards.
int64_t append_parts(const Mesh& mesh, const AttributeReader& owner, std::string_view name, const Dims& axes,
                     Parts& parts) {
  int64_t pieces = 1;
  for (const mlir::NamedAttribute& member : owner.array(name)) {
    const AttributeReader axis = owner.dictionary_in(*member.value);
    const Mesh::Part whole = mesh.axis_named(axis.string("name"), owner.location());
    if (!contains(axes, whole.axis)) continue;
    // Shardy stores a sub-axis's fields beside the axis's name, and StableHLO in a nested dictionary.
    const AttributeReader part = axis.find("sub_axis_info", mlir::Attribute::Kind::Dictionary) != nullptr
                                     ? axis.dictionary("sub_axis_info")
                                     : axis;
    if (axis.find("sub_axis_info", mlir::Attribute::Kind::Foreign) != nullptr)
      throw owner.invalid("a part of an axis cannot be read");
    parts.push_back({whole.axis, part.integer("pre_size", 1), part.integer("size", whole.size)});
    // The clamp only avoids overflow. The mesh later refuses any size that it changed.
    pieces *= std::clamp<int64_t>(parts.back().size, 1, kMostDevices / pieces);
  }
  return pieces;
}

// The part of the sharding `described` that lies along `axes` of the mesh. If `is_manual`, any of `axes` that it does
// not use is marked as manual.
Sharding sharding_along(const Mesh& mesh, const AttributeReader& described, int64_t rank, const Dims& axes,
                        bool is_manual) {
  if (std::ranges::all_of(mesh.sizes, [](int64_t size) { return size == 1; })) return replicated(rank);
  Sharding sharding = {.mesh = mesh.sizes};
  Parts parts, unreduced;
  for (const mlir::NamedAttribute& member : described.array("dimensions")) {
    const AttributeReader dimension = described.dictionary_in(*member.value);
    if (dimension.flag("is_closed")) sharding.closed.push_back(std::ssize(sharding.tiles));
    sharding.tiles.push_back(append_parts(mesh, dimension, "axes", axes, parts));
  }
  if (std::ssize(sharding.tiles) != rank) {
    throw described.invalid("a sharding of {} axes does not suit an array of {}", sharding.tiles.size(), rank);
  }
  sharding.unreduced = append_parts(mesh, described, "unreduced", axes, unreduced);
  for (const int64_t axis : is_manual ? axes : Dims()) {
    const auto is_on_axis = [&](const Mesh::Part& part) { return part.axis == axis; };
    if (std::ranges::any_of(parts, is_on_axis) || std::ranges::any_of(unreduced, is_on_axis)) continue;
    parts.push_back(mesh.whole_axis(axis, described.location()));
    sharding.manual *= std::clamp<int64_t>(parts.back().size, 1, kMostDevices / sharding.manual);
  }
  parts.insert(parts.end(), unreduced.begin(), unreduced.end());
  sharding.devices = mesh.devices_by(parts, described.location());
  return sharding;
}

}  // namespace

void Meshes::define(std::string_view name, const AttributeReader& mesh) {
  by_name_[std::string(name)] = read_mesh(mesh);
}

Mesh Meshes::mesh_of(const AttributeReader& sharding) const {
  if (sharding.find("mesh", mlir::Attribute::Kind::Dictionary) != nullptr)
    return read_mesh(sharding.dictionary("mesh"));
  const auto found = by_name_.find(sharding.string("mesh"));
  if (found == by_name_.end()) throw sharding.invalid("the module has no mesh named {}", sharding.string("mesh"));
  return found->second;
}

int64_t Meshes::largest() const {
  int64_t most = 1;
  for (const auto& [name, mesh] : by_name_) most = std::max(most, std::ssize(mesh.devices_by({}, {})));
  return most;
}

Sharding Meshes::sharding_of(const AttributeReader& sharding, int64_t rank) const {
  const Mesh mesh = mesh_of(sharding);
  return sharding_along(mesh, sharding, rank, all_axes(std::ssize(mesh.sizes)), /*is_manual=*/false);
}

std::vector<Dims> Meshes::groups_of(const AttributeReader& groups) const {
  const Mesh mesh = mesh_of(groups);
  Parts parts;
  append_parts(mesh, groups, "axes", all_axes(std::ssize(mesh.sizes)), parts);
  return mesh.groups_along(parts, groups.location());
}

int64_t Meshes::only_partition(const AttributeReader& sharding) const {
  const Mesh mesh = mesh_of(sharding);
  return mesh.sizes.empty() && mesh.ids.size() == 1 ? mesh.ids.front() : -1;
}

Value Meshes::constrain(Builder& builder, Value x, const AttributeReader& sharding) const {
  if (x.element() == ElementType::Token) return x;
  Sharding wanted = sharding_of(sharding, x.type().rank());
  if (wanted.devices.empty()) return x;
  return builder.add({.op = Op::Constrain, .operands = {x}, .attributes = std::move(wanted)}).result();
}

Values Meshes::cross(Builder& builder, Op crossing, Values values, const AttributeReader& op,
                     std::string_view shardings) const {
  const std::span<const mlir::NamedAttribute> listed = op.array(shardings);
  if (listed.size() != values.size()) {
    throw op.invalid("{} must have a sharding for each of {} values", shardings, values.size());
  }
  for (size_t i = 0; i < values.size(); ++i) {
    Value& x = values[i];
    if (x.element() == ElementType::Token) continue;
    const AttributeReader described = op.dictionary_in(*listed[i].value);
    const Mesh mesh = mesh_of(described);
    Dims axes;
    for (const mlir::NamedAttribute& name : op.array("manual_axes")) {
      axes.push_back(mesh.axis_named(name.value->string, op.location()).axis);
    }
    Sharding boundary = sharding_along(mesh, described, x.type().rank(), axes, /*is_manual=*/true);
    if (boundary.devices.empty()) continue;
    boundary.closed.clear();
    const bool has_free_axes = axes.size() < mesh.sizes.size();
    if (has_free_axes && crossing == Op::ToLocal) x = constrain(builder, x, described);
    x = builder.add({.op = crossing, .operands = {x}, .attributes = std::move(boundary)}).result();
    if (has_free_axes && crossing == Op::ToGlobal) x = constrain(builder, x, described);
  }
  return values;
}

}  // namespace rabbet::formats::stablehlo
