#pragma once

#include <string_view>

#include "formats/mlir/document.h"

namespace rabbet::formats::mlir {

// Reads ops in their pretty or generic forms, with or without a module around them. Each op's location is its place in
// `file`, under the name that its `loc` gives it.
Document read_text(std::string_view source, std::string_view file, int first_line);

}  // namespace rabbet::formats::mlir
