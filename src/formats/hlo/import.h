#pragma once

#include "formats/hlo/syntax.h"
#include "formats/recording.h"

namespace rabbet::formats::hlo {

// Checks a module, and gives its meaning on one device. Computations that the entry does not reach are not read.
Recording import_module(const Syntax& syntax, const ReadOptions& options = {});

}  // namespace rabbet::formats::hlo
