#pragma once

#include <string>
#include <string_view>

#include "formats/recording.h"

namespace rabbet::formats {

// Infeed and outfeed are read as custom calls with side effects, whose handlers are up to whoever runs them.
inline constexpr std::string_view kInfeedTarget = "rabbet.infeed", kOutfeedTarget = "rabbet.outfeed";

// The HloModule header is optional. `file` is for locations.
Module read_hlo_text(std::string_view text, std::string_view file = "<hlo>",
                     const ConstantMaker& make_up_constant = {});
// The arrays of a shape such as "(f32[2], s32[])".
std::vector<Type> read_hlo_shape(std::string_view text);

// Text that XLA parses too. A round trip keeps the meaning, not the text.
std::string print_hlo_text(const Module& module);
// Without names or locations, so that graphs with the same nodes in the same order print alike.
std::string print_hlo_text(const GraphPtr& graph);

}  // namespace rabbet::formats
