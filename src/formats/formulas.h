#pragma once

#include <string_view>

#include "ir/builder.h"

// The elementwise ops that HLO or CHLO has and the IR lacks, under CHLO's names, such as "acos".

namespace rabbet::formats {

bool has_formula(std::string_view name);
// The formula that takes the place of one of jaxlib's handlers, so that it fuses and needs no jaxlib. Else empty.
std::string_view formula_for_target(std::string_view target);
Value add_formula(Builder& builder, std::string_view name, const Values& operands, const Location& where);

}  // namespace rabbet::formats
