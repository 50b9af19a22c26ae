#include <algorithm>

#include "formats/formulas.h"
#include "formats/hlo/rules.h"
#include "formats/hlo/spelling.h"

namespace rabbet::formats::hlo {
namespace {

Item import_compare(const Site& site) {
  const Values operands = site.arrays(2);
  constexpr std::string_view kOrders[] = {"TOTALORDER", "FLOAT", "SIGNED", "UNSIGNED"};
  // Newer releases of XLA write an order instead of a type.
  const bool is_total = (site.find<std::string>("type") != nullptr && site.choice<int>("type", kOrders) == 0) ||
                        (site.get_or<std::string>("order") == "TOTAL" && is(operands[0].element(), kFloat));
  return site.builder.compare(site.choice<Comparison>("direction", kComparisons), operands[0], operands[1], is_total);
}

// Imports select and clamp. Their first and third operands may be scalars, which are broadcast to the second's shape.
Item import_ternary(const Site& site) {
  Values operands = site.arrays(3);
  for (const int i : {0, 2}) {
    if (operands[i].dims().empty()) operands[i] = site.builder.broadcast(operands[i], operands[1].dims());
  }
  return site.add({.op = site.op, .operands = std::move(operands)});
}

Item import_convert(const Site& site) { return import_typed(site, {}); }

Item import_bitcast_convert(const Site& site) { return site.builder.bitcast(site.array(), site.type().element); }

Item import_reduce_precision(const Site& site) {
  const auto bits = [&](std::string_view name) {
    return static_cast<int>(std::clamp<int64_t>(site.get<int64_t>(name), INT32_MIN, INT32_MAX));
  };
  return import_with(site, PrecisionAttrs{bits("exponent_bits"), bits("mantissa_bits")});
}

Item import_formula(const Site& site) {
  return add_formula(site.builder, site.source.opcode, site.arrays(), site.source.location);
}

constexpr NamedRule kRules[] = {
    {"acos", import_formula},       {"acosh", import_formula},
    {"asin", import_formula},       {"asinh", import_formula},
    {"atanh", import_formula},      {"bitcast-convert", import_bitcast_convert},
    {"clamp", import_ternary},      {"compare", import_compare},
    {"convert", import_convert},    {"cosh", import_formula},
    {"exp2", import_formula},       {"log2", import_formula},
    {"mulhi", import_formula},      {"reduce-precision", import_reduce_precision},
    {"select", import_ternary},     {"sinh", import_formula},
    {"stochastic-convert", refuse},
};

}  // namespace

std::span<const NamedRule> elementwise_rules() { return kRules; }

}  // namespace rabbet::formats::hlo
