#include "formats/stablehlo_bytecode.h"

#include "formats/mlir/bytecode.h"
#include "formats/stablehlo/import.h"

namespace rabbet::formats {

Module read_stablehlo_bytecode(std::string_view bytes, const std::optional<std::vector<Type>>& argument_types) {
  return stablehlo::import_module(mlir::read_bytecode(bytes), {argument_types}).module;
}

}  // namespace rabbet::formats
