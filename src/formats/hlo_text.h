#pragma once

#include <string>
#include <string_view>

#include "ir/module.h"

namespace rabbet::formats {

// The HloModule header is optional. `file` is for locations.
Module read_hlo_text(std::string_view text, std::string_view file = "<hlo>");

// Text that XLA parses too. A round trip keeps the meaning, not the text.
std::string print_hlo_text(const Module& module);
// Without names or locations, so that graphs with the same nodes in the same order print alike.
std::string print_hlo_text(const GraphPtr& graph);

}  // namespace rabbet::formats
