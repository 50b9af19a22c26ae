#pragma once

#include <span>
#include <string_view>

#include "formats/stablehlo/site.h"

// What each op means, by family. An elementwise op with no attributes needs no rule: its row of the op table does.

namespace rabbet::formats::stablehlo {

struct NamedRule {
  // With its dialect, unless that is StableHLO. A dialect and its dot alone stand for the rest of its ops.
  std::string_view name;
  Rule rule;
};

std::span<const NamedRule> arith_rules();
std::span<const NamedRule> array_rules();
std::span<const NamedRule> chlo_rules();
std::span<const NamedRule> control_rules();
std::span<const NamedRule> custom_call_rules();
std::span<const NamedRule> device_rules();
std::span<const NamedRule> elementwise_rules();
std::span<const NamedRule> linear_algebra_rules();
std::span<const NamedRule> reduction_rules();
std::span<const NamedRule> shape_rules();
std::span<const NamedRule> sharding_rules();
std::span<const NamedRule> transfer_rules();
// By the target of a custom call.
std::span<const NamedRule> stand_in_rules();

inline constexpr std::string_view kFfiConfig = "mhlo.backend_config";

// The op of the same name, on the same operands.
inline Values import_plain(Site& site) { return site.add({.op = site.op, .operands = std::move(site.operands)}); }
inline Values import_identity(Site& site) { return std::move(site.operands); }

inline Values import_with(Site& site, SharedAttributes attributes) {
  return site.add({.op = site.op, .operands = std::move(site.operands), .attributes = std::move(attributes)});
}

// The attribute "value".
Values import_constant(Site& site);
// A call of `function` on the operands.
Values add_call(const Site& site, std::string_view function);

// Of a custom call, which gives up the operands that say what shapes they have.
std::vector<Type> take_result_types(Site& site);
Values add_rng_bit_generator(const Site& site, Dims dims);
// Over the first operand.
Window window_of(const Site& site, const Dims& sizes, const Dims& strides, const Dims& base_dilations,
                 const Dims& window_dilations, const Dims& padding);
SharedAttributes comparison_of(const Site& site);
DotAttrs dot_axes(const Site& site);
Value add_dot(const Site& site, Value lhs, Value rhs, DotAttrs dot, ElementType element);

// Zero if there is none.
int64_t channel_of(const Site& site);
CollectiveAttrs transfer_attrs_of(const Site& site);
// For a module that does not state how many it has.
int64_t implied_partitions(const Importer& importer);
Sharding sharding_of_port(const Importer& importer, const AttributeReader& port, int64_t rank);
// Of a custom call: what it means if it is an annotation, and CustomCallAttrs::partition.
std::optional<Value> import_gspmd_call(const Site& site, std::string_view target);
int64_t only_partition(const Site& site);

// The scalar type of each value, `repeats` times over.
inline std::vector<Type> scalar_types(const Values& values, size_t repeats) {
  std::vector<Type> types;
  for (Value value : values) types.insert(types.end(), repeats, {value.element(), {}});
  return types;
}

}  // namespace rabbet::formats::stablehlo
