#pragma once

#include "ir/literal.h"

namespace rabbet::formats {

// An element of under 8 bits is stored in a whole byte, whose high bits are ignored when it is read. Code that takes
// such an array from a user calls this check, or a byte of 100 would pass for an s4 of 4. Throws InvalidArgument unless
// the high bits are all zero, or extend the sign of a signed integer. The message starts with `name`.
void check_narrow_elements(const Literal& array, std::string_view name);

}  // namespace rabbet::formats
