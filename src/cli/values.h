#pragma once

#include <span>
#include <string>

#include "ir/module.h"

// Results as text. Unless they are wanted `full`, long arrays are abridged.

namespace rabbet::cli {

// Formats the results as "TYPES:VALUES", both nested as the tuple `tree`.
std::string describe_results(std::span<const Literal> results, const TupleTree& tree, bool full);

std::string json_string(std::string_view bytes);
// A list of objects, each with a type and a flat list of values.
std::string json_results(std::span<const Literal> results, bool full);

}  // namespace rabbet::cli
