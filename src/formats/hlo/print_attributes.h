#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace rabbet::formats::hlo {

// The attributes that follow a node's operands, such as ", dimensions={0}", other than its regions and location.
std::string attributes_text(const Node& node);

// Returns ", metadata={...}", or an empty string if the location is unknown.
std::string metadata_text(const Location& location);

// Formats `type` with the layout `layouts[index]`, or with no layout if `layouts` is empty.
std::string shape_text(const Type& type, const std::vector<Dims>& layouts, size_t index);

}  // namespace rabbet::formats::hlo
