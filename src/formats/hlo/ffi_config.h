#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "ir/attributes.h"

// HLO holds a typed custom call's configuration as the text of an MLIR dictionary: {n = 3 : i32, mode = "fast"}.

namespace rabbet::formats::hlo {

std::string print_ffi_config(const Config& config);
Config parse_ffi_config(std::string_view source, const Location& where);

}  // namespace rabbet::formats::hlo
