#pragma once

#include "formats/hlo/lexer.h"
#include "formats/hlo/syntax.h"

namespace rabbet::formats::hlo {

// Parses any number of ", name=value", and keeps the attributes that affect semantics. `computation` is called to parse
// each reference to a computation.
AttributeList parse_attributes(Lexer& lexer, FunctionRef<int64_t()> computation);

}  // namespace rabbet::formats::hlo
