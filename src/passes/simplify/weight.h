#pragma once

#include "ir/graph.h"

namespace rabbet::passes {

// Whether all its operands and results are tiny.
bool is_tiny(const Node& node);

// Takes the code that `graph` would make from `budget`, and says whether that sufficed. Copies of a body fuse only if
// its large arrays meet nothing but elementwise ops, so any other op on them is too heavy.
bool spend_weight(const Graph& graph, int64_t& budget);

}  // namespace rabbet::passes
