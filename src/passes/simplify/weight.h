#pragma once

#include "ir/graph.h"

namespace rabbet::passes {

// Whether all the operands and results of `node` are tiny.
bool is_tiny(const Node& node);

// Subtracts the estimated code size of `graph` from `budget`, and returns whether the budget sufficed. Unrolled copies
// of a body fuse only if all ops on its large arrays are elementwise, so any other op on those fails.
bool spend_weight(const Graph& graph, int64_t& budget);

}  // namespace rabbet::passes
