#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "formats/mlir/document.h"
#include "formats/open_shapes.h"
#include "ir/module.h"

namespace rabbet::formats::stablehlo {

// What a program may leave open until it is called.
struct Invocation {
  // For a signature with dynamic shapes: the type of each array.
  std::optional<std::vector<Type>> argument_types;
  // JAX gives a program that it exports for several platforms a first parameter that picks one. This replaces it.
  std::optional<int64_t> platform_index;
  ShapeChooser choose_shapes;  // For want of `argument_types`.
};

// The function "main", and what it calls, for one device. The module keeps no reference to `document`.
Module import_module(const mlir::Document& document, const Invocation& invocation = {});
// The same, or if there is no "main", a module for each function that no other calls.
std::vector<Module> import_programs(const mlir::Document& document, const Invocation& invocation = {});
// The same again, but the failure of one function leaves the others.
std::vector<std::variant<Module, Error>> import_each(const mlir::Document& document, const Invocation& invocation = {});

}  // namespace rabbet::formats::stablehlo
