#pragma once

#include <string_view>

#include "ir/builder.h"

// The elementwise ops that HLO or CHLO has and the IR lacks, under CHLO's names, such as "acos". Three more
// have JAX's: "igamma", "igammac" and "betainc".

namespace rabbet::formats {

bool has_formula(std::string_view name);
// The formula that takes the place of one of jaxlib's handlers, so that it fuses and needs no jaxlib. Else empty.
std::string_view formula_for_target(std::string_view target);
// Likewise for a composite named "chlo.NAME" or "rabbet.NAME", if the formula takes its operands.
std::string_view formula_for_composite(std::string_view composite, const Values& operands);
Value add_formula(Builder& builder, std::string_view name, const Values& operands, const Location& where);

}  // namespace rabbet::formats
