#pragma once

#include <string_view>

#include "ir/builder.h"

// A formula expands an elementwise op that HLO or CHLO has and the IR lacks into ordinary ops. Formulas have CHLO's
// names, such as "acos", except for three that have JAX's: "igamma", "igammac" and "betainc".

namespace rabbet::formats {

bool has_formula(std::string_view name);
// The name of the formula that replaces a custom call of jaxlib's, or empty if there is none. Unlike the call, the
// formula can be fused and does not need jaxlib.
std::string_view formula_for_target(std::string_view target);
// The name of the formula that replaces a composite named "chlo.NAME" or "rabbet.NAME". Empty if there is none, or if
// the operands are not real floats that it accepts.
std::string_view formula_for_composite(std::string_view composite, const Values& operands);
Value add_formula(Builder& builder, std::string_view name, const Values& operands, const Location& where);

}  // namespace rabbet::formats
