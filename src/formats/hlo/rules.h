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

inline Item refuse(const Site& site) { throw site.unimplemented("no support for this op"); }

}  // namespace rabbet::formats::hlo
