#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace rabbet::formats::hlo {

// ", dimensions={0}" and so on: all that follows a node's operands, but for its regions and location.
std::string attributes_text(const Node& node);

// ", metadata={...}", or nothing if the location is unknown.
std::string metadata_text(const Location& location);

// A type with its layout, if `layouts` has any.
std::string shape_text(const Type& type, const std::vector<Dims>& layouts, size_t index);

}  // namespace rabbet::formats::hlo
