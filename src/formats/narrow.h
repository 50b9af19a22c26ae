#pragma once

#include "ir/literal.h"

namespace rabbet::formats {

// An element of under 8 bits has a byte to itself, and readers ignore that byte's high bits. So whatever takes such an
// array from a user calls this, or a byte of 100 would pass for an s4 of 4. It throws InvalidArgument unless the high
// bits are all zero, or else extend the sign of a signed integer. The message starts with `name`.
void check_narrow_elements(const Literal& array, std::string_view name);

}  // namespace rabbet::formats
