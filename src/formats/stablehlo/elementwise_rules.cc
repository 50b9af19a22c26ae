#include <algorithm>

#include "formats/formulas.h"
#include "formats/stablehlo/rules.h"

namespace rabbet::formats::stablehlo {
namespace {

Values import_compare(Site& site) { return import_with(site, comparison_of(site)); }

// Imports select and clamp. Their scalar operands are broadcast to the shape of the second operand.
Values import_with_scalars_broadcast(Site& site) {
  const Value model = site.operand(1);
  for (Value& operand : site.operands) {
    if (operand.dims().empty()) operand = site.builder.broadcast(operand, model.dims());
  }
  return import_plain(site);
}

Values import_convert(Site& site) { return {site.builder.convert(site.operand(0), site.result_element())}; }

Values import_bitcast(Site& site) { return {site.builder.bitcast(site.operand(0), site.result_element())}; }

Values import_reduce_precision(Site& site) {
  const auto bits = [&](std::string_view name) {
    return static_cast<int>(std::clamp<int64_t>(site.integer(name), INT32_MIN, INT32_MAX));
  };
  return import_with(site, PrecisionAttrs{bits("exponent_bits"), bits("mantissa_bits")});
}

Values import_formula(Site& site) {
  const std::string_view name = site.name().substr(site.name().rfind('.') + 1);
  return {add_formula(site.builder, name, site.operands, site.location())};
}

constexpr NamedRule kRules[] = {
    {"bitcast_convert", import_bitcast},
    {"clamp", import_with_scalars_broadcast},
    {"compare", import_compare},
    {"convert", import_convert},
    {"exp2", import_formula},
    {"log2", import_formula},
    {"reduce_precision", import_reduce_precision},
    {"select", import_with_scalars_broadcast},
    // A rule sees quantized values as real numbers (quantization.h), so these two are plain conversions.
    {"uniform_dequantize", import_convert},
    {"uniform_quantize", import_convert},
};

}  // namespace

SharedAttributes comparison_of(const Site& site) {
  const bool total_order = site.string("compare_type", "") == "TOTALORDER" && is(site.operand(0).element(), kFloat);
  const auto direction = site.choice<Comparison>("comparison_direction", {"EQ", "NE", "GE", "GT", "LE", "LT"});
  return CompareAttrs{direction, total_order};
}

std::span<const NamedRule> elementwise_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
