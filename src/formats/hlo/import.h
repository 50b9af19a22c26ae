#pragma once

#include "formats/hlo/syntax.h"
#include "formats/recording.h"

namespace rabbet::formats::hlo {

// Validates a parsed module, and imports it into the IR. Computations that the entry does not reach are skipped.
Recording import_module(const Syntax& syntax, const ReadOptions& options = {});

}  // namespace rabbet::formats::hlo
