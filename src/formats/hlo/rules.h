#pragma once

#include "formats/hlo/site.h"

// What each opcode means. One that has a row in the op table and no rule here takes no attributes.

namespace rabbet::formats::hlo {

using Rule = Item (*)(const Site&);

struct NamedRule {
  std::string_view opcode;
  Rule rule;
};

std::span<const NamedRule> array_rules();
std::span<const NamedRule> control_rules();
std::span<const NamedRule> custom_call_rules();
std::span<const NamedRule> device_rules();
std::span<const NamedRule> elementwise_rules();
std::span<const NamedRule> linear_algebra_rules();
std::span<const NamedRule> reduction_rules();

// The site's op on the site's operands.
inline Item import_with(const Site& site, SharedAttributes attributes, std::vector<GraphPtr> regions = {}) {
  return site.add(
      {.op = site.op, .operands = site.arrays(), .attributes = std::move(attributes), .regions = std::move(regions)});
}

// The same, for an op that cannot infer its results.
inline Item import_typed(const Site& site, SharedAttributes attributes) {
  return site.add(
      {.op = site.op, .operands = site.arrays(), .types = site.leaf_types(), .attributes = std::move(attributes)});
}

inline Item import_plain(const Site& site) { return import_with(site, {}); }

inline Item import_identity(const Site& site) { return site.only_operand(); }

// One operand, or else a tuple of them.
inline Item packed_operands(const Site& site) {
  return site.operands.size() == 1 ? site.operands.front() : site.operand_tuple();
}

// Asynchronous work is done at once. What follows `members` in its shape is context that nothing reads.
Item future(const Site& site, std::vector<Item> members);
Item import_done(const Site& site);

template <Rule rule>
Item import_start(const Site& site) {
  return future(site, {packed_operands(site), rule(site)});
}

ConvolutionAttrs convolution_of(const Site& site);
// Of a custom call: what it means if it stands for a convolution or a pooling of an array with dynamic sizes.
std::optional<Item> import_dynamic_window(const Site& site);
Item import_onednn_layer_norm(const Site& site);

// What the instruction's `sharding` says of each of its arrays, whose types are `types`.
std::vector<Sharding> shardings_of(const Instruction& instruction, const std::vector<Type>& types,
                                   const Devices& devices);
// Of a custom call: what it means if it is an annotation, and CustomCallAttrs::partition.
std::optional<Item> import_annotation(const Site& site);
int64_t only_partition(const Site& site);
// `item`, which is the site's result, under the site's sharding.
Item constrained(const Site& site, Item item);

inline Item refuse(const Site& site) { throw site.unimplemented("no support for this op"); }

}  // namespace rabbet::formats::hlo
