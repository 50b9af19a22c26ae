#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "formats/mlir/document.h"
#include "formats/recording.h"

namespace rabbet::formats::stablehlo {

// The function "main", and what it calls, for one device. The result keeps no reference to `document`.
// JAX gives a program that it exports for several platforms a first parameter that picks one: `platform_index`.
Recording import_module(const mlir::Document& document, const ReadOptions& options = {},
                        std::optional<int64_t> platform_index = std::nullopt);
// The same, or if there is no "main", a module for each function that no other calls.
std::vector<Recording> import_programs(const mlir::Document& document, const ReadOptions& options = {});
// The same again, but the failure of one function leaves the others.
std::vector<std::variant<Recording, Error>> import_each(const mlir::Document& document,
                                                        const ReadOptions& options = {});

}  // namespace rabbet::formats::stablehlo
