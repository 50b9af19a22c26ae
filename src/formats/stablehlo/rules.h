#pragma once

#include <span>
#include <string_view>

#include "formats/stablehlo/site.h"

// The rules that import each op into the IR, by family. An elementwise op with no attributes needs no rule, as its row
// in the op table is enough.

namespace rabbet::formats::stablehlo {

struct NamedRule {
  // The op's name, with its dialect unless that is StableHLO. A name such as "chlo." matches the dialect's other ops.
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
// These rules are named by the target of a custom call, not by an op.
std::span<const NamedRule> stand_in_rules();

inline constexpr std::string_view kFfiConfig = "mhlo.backend_config";

// Adds the IR op of the same name, on the same operands.
inline Values import_plain(Site& site) { return site.add({.op = site.op, .operands = std::move(site.operands)}); }
inline Values import_identity(Site& site) { return std::move(site.operands); }

inline Values import_with(Site& site, SharedAttributes attributes) {
  return site.add({.op = site.op, .operands = std::move(site.operands), .attributes = std::move(attributes)});
}

// Adds the constant in the op's attribute "value".
Values import_constant(Site& site);
// Adds a call of `function` on the site's operands.
Values add_call(const Site& site, std::string_view function);

// Returns a custom call's result types, and removes from `site` any operands that only give the results' shapes.
std::vector<Type> take_result_types(Site& site);
Values add_rng_bit_generator(const Site& site, Dims dims);
// Builds a window over the first operand, and checks that each list suits its rank.
Window window_of(const Site& site, const Dims& sizes, const Dims& strides, const Dims& base_dilations,
                 const Dims& window_dilations, const Dims& padding);
SharedAttributes comparison_of(const Site& site);
DotAttrs dot_axes(const Site& site);
Value add_dot(const Site& site, Value lhs, Value rhs, DotAttrs dot, ElementType element);

// The op's channel id, or zero if it has none.
int64_t channel_of(const Site& site);
CollectiveAttrs transfer_attrs_of(const Site& site);
// Infers the number of partitions, for a module that does not state it.
int64_t implied_partitions(const Importer& importer);
Sharding sharding_of_port(const Importer& importer, const AttributeReader& port, int64_t rank);
// For custom calls. import_gspmd_call() returns nothing unless the call is a sharding annotation, and only_partition()
// gives the value of CustomCallAttrs::partition.
std::optional<Value> import_gspmd_call(const Site& site, std::string_view target);
int64_t only_partition(const Site& site);

// The scalar type of each value, repeated `repeats` times in a row.
inline std::vector<Type> scalar_types(const Values& values, size_t repeats) {
  std::vector<Type> types;
  for (Value value : values) types.insert(types.end(), repeats, {value.element(), {}});
  return types;
}

}  // namespace rabbet::formats::stablehlo
