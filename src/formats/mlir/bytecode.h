#pragma once

#include <string_view>

#include "formats/mlir/document.h"

namespace rabbet::formats::mlir {

bool is_bytecode(std::string_view bytes);

// Reads MLIR bytecode, of any version up to 6: a portable artifact, or a module as MLIR itself writes it.
Document read_bytecode(std::string_view bytes);

}  // namespace rabbet::formats::mlir
