#pragma once

#include "formats/hlo/lexer.h"
#include "formats/hlo/syntax.h"

namespace rabbet::formats::hlo {

// Parses any number of ", name=value", and keeps those that bear on meaning. `computation` parses a reference to one.
AttributeList parse_attributes(Lexer& lexer, FunctionRef<int64_t()> computation);

}  // namespace rabbet::formats::hlo
