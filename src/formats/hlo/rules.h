#pragma once

#include "formats/hlo/site.h"

// The rules that import each HLO opcode into the IR. An opcode that is in the op table and has no rule here is imported
// with no attributes.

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

// Adds the site's op on the site's operands, with these attributes and regions.
inline Item import_with(const Site& site, SharedAttributes attributes, std::vector<GraphPtr> regions = {}) {
  return site.add(
      {.op = site.op, .operands = site.arrays(), .attributes = std::move(attributes), .regions = std::move(regions)});
}

// The same, for an op whose result types cannot be inferred. They come from the instruction's shape.
inline Item import_typed(const Site& site, SharedAttributes attributes) {
  return site.add(
      {.op = site.op, .operands = site.arrays(), .types = site.leaf_types(), .attributes = std::move(attributes)});
}

inline Item import_plain(const Site& site) { return import_with(site, {}); }

inline Item import_identity(const Site& site) { return site.only_operand(); }

// The only operand, or else a tuple of all the operands.
inline Item packed_operands(const Site& site) {
  return site.operands.size() == 1 ? site.operands.front() : site.operand_tuple();
}

// The result of an asynchronous start, whose work is done synchronously. Any members of its shape after `members` are
// context that nothing reads, and are filled with zeros.
Item future(const Site& site, std::vector<Item> members);
Item import_done(const Site& site);

template <Rule rule>
Item import_start(const Site& site) {
  return future(site, {packed_operands(site), rule(site)});
}

ConvolutionAttrs convolution_of(const Site& site);
// Imports a custom call that stands for a convolution or a pooling over dynamic sizes. Returns nothing for any other.
std::optional<Item> import_dynamic_window(const Site& site);
Item import_onednn_layer_norm(const Site& site);

// The sharding of each array of the instruction, whose types are `types`.
std::vector<Sharding> shardings_of(const Instruction& instruction, const std::vector<Type>& types,
                                   const Devices& devices);
// For custom calls. import_annotation() returns nothing unless the call is a sharding annotation, and only_partition()
// gives the value of CustomCallAttrs::partition.
std::optional<Item> import_annotation(const Site& site);
int64_t only_partition(const Site& site);
// Applies the instruction's sharding, if it has one, to its result `item` with Op::Constrain.
Item constrained(const Site& site, Item item);

inline Item refuse(const Site& site) { throw site.unimplemented("no support for this op"); }

}  // namespace rabbet::formats::hlo
