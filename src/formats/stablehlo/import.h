#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "formats/mlir/document.h"
#include "formats/recording.h"

// Imports a parsed MLIR document (mlir/document.h) into the IR. importer.h walks its functions and regions, and a rule
// (rules.h) lowers each op of StableHLO, CHLO, Shardy, arith, shape or tensor to IR ops. On the way, tuples are
// flattened, captured values become parameters of regions, dynamic shapes are resolved, and quantized types become
// integers.

namespace rabbet::formats::stablehlo {

// Imports the function "main" and its callees. The result keeps no reference to `document`. A program that JAX exports
// for several platforms has a first parameter that picks one, which is bound to `platform_index`.
Recording import_module(const mlir::Document& document, const ReadOptions& options = {},
                        std::optional<int64_t> platform_index = std::nullopt);
// The same, but if there is no "main", returns a module for each function that no other calls.
std::vector<Recording> import_programs(const mlir::Document& document, const ReadOptions& options = {});
// Like import_programs(), but a function that fails gives an Error in the list, and the others are still imported.
std::vector<std::variant<Recording, Error>> import_each(const mlir::Document& document,
                                                        const ReadOptions& options = {});

}  // namespace rabbet::formats::stablehlo
