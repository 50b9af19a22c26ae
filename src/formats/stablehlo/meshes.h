#pragma once

#include <map>

#include "formats/sharding.h"
#include "formats/stablehlo/attribute_reader.h"

namespace rabbet::formats::stablehlo {

// A module's meshes, and what Shardy's shardings over them mean. See mlir/shardy.h for their form.
class Meshes {
 public:
  void define(std::string_view name, const AttributeReader& mesh);

  // The number of devices in the largest.
  int64_t largest() const;

  Sharding sharding_of(const AttributeReader& sharding, int64_t rank) const;
  // Of a collective, from {mesh, axes}.
  std::vector<Dims> groups_of(const AttributeReader& groups) const;
  // The one partition that has the value, or -1.
  int64_t only_partition(const AttributeReader& sharding) const;

  Value constrain(Builder& builder, Value x, const AttributeReader& sharding) const;
  // Takes `values` into a manual computation with ToLocal, or out of one with ToGlobal. `op` has their `shardings`, and
  // the "manual_axes".
  Values cross(Builder& builder, Op crossing, Values values, const AttributeReader& op,
               std::string_view shardings) const;

 private:
  Mesh mesh_of(const AttributeReader& sharding) const;

  std::map<std::string, Mesh, std::less<>> by_name_;
};

}  // namespace rabbet::formats::stablehlo
