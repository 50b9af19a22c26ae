#pragma once

#include "formats/hlo/syntax.h"
#include "ir/module.h"

namespace rabbet::formats::hlo {

// Checks a module, and gives its meaning on one device. Computations that the entry does not reach are not read.
Module import_module(const Syntax& syntax);

}  // namespace rabbet::formats::hlo
