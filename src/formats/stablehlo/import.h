#pragma once

#include "formats/mlir/document.h"
#include "ir/module.h"

namespace rabbet::formats::stablehlo {

// The function "main", and what it calls, for one device. The module keeps no reference to `document`.
Module import_module(const mlir::Document& document);

}  // namespace rabbet::formats::stablehlo
