#pragma once

#include <map>

#include "formats/sharding.h"
#include "formats/stablehlo/attribute_reader.h"

namespace rabbet::formats::stablehlo {

// A module's meshes, and the conversion of Shardy's shardings over them to the IR's. mlir/shardy.h gives their form.
class Meshes {
 public:
  void define(std::string_view name, const AttributeReader& mesh);

  // The number of devices in the largest mesh.
  int64_t largest() const;

  Sharding sharding_of(const AttributeReader& sharding, int64_t rank) const;
  // A collective's replica groups, from the dictionary {mesh, axes}.
  std::vector<Dims> groups_of(const AttributeReader& groups) const;
  // The partition that holds the value if the sharding's mesh is a single device, or else -1.
  int64_t only_partition(const AttributeReader& sharding) const;

  Value constrain(Builder& builder, Value x, const AttributeReader& sharding) const;
  // Takes `values` into a manual computation with ToLocal, or out of one with ToGlobal. `op` has their shardings in the
  // attribute named `shardings`, and also has "manual_axes".
  Values cross(Builder& builder, Op crossing, Values values, const AttributeReader& op,
               std::string_view shardings) const;

 private:
  Mesh mesh_of(const AttributeReader& sharding) const;

  std::map<std::string, Mesh, std::less<>> by_name_;
};

}  // namespace rabbet::formats::stablehlo
