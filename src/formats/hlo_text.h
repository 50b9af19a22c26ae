#pragma once

#include <string>
#include <string_view>

#include "formats/recording.h"

namespace rabbet::formats {

// Infeed and outfeed are imported as custom calls with side effects. Whoever runs the program supplies their handlers.
inline constexpr std::string_view kInfeedTarget = "rabbet.infeed", kOutfeedTarget = "rabbet.outfeed";

// Parses HLO text, in which the HloModule header is optional. `file` is the name used in source locations.
Module read_hlo_text(std::string_view text, std::string_view file = "<hlo>",
                     const ConstantMaker& make_up_constant = {});
// Returns the types of the arrays in a shape such as "(f32[2], s32[])".
std::vector<Type> read_hlo_shape(std::string_view text);

// Prints text that XLA can parse too. Reading and printing a module keeps its meaning, but not its exact text.
std::string print_hlo_text(const Module& module);
// Prints a graph without names or locations, so that graphs with the same nodes in the same order print alike.
std::string print_hlo_text(const GraphPtr& graph);

}  // namespace rabbet::formats
