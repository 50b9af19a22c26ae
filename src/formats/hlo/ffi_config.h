#pragma once

#include <string>
#include <string_view>

#include "ir/attributes.h"

// HLO holds a typed custom call's configuration as the text of an MLIR dictionary: {n = 3 : i32, mode = "fast"}.

namespace rabbet::formats::hlo {

std::string print_ffi_config(const Config& config);

}  // namespace rabbet::formats::hlo
