#pragma once

#include <string_view>

#include "formats/mlir/document.h"

namespace rabbet::formats::mlir {

// Parses MLIR text: ops in their pretty or generic forms, with or without a module around them. Each op's location is
// its position in `file`, with the name from its `loc`.
Document read_text(std::string_view source, std::string_view file, int first_line);

}  // namespace rabbet::formats::mlir
