#pragma once

#include "ir/graph.h"

namespace rabbet::passes {

// Checks each collective against `grid`, removes those that have nothing to exchange, and lowers the others to the few
// *plain* forms that the run time has. These split and join along the first axis, and add only 32-bit and 64-bit
// numbers.
GraphPtr make_collectives_plain(const GraphPtr& graph, const Grid& grid);

// Turns plain collectives into the custom calls of runtime/collectives/calls.h. Every back end runs it, last.
GraphPtr call_collectives(const GraphPtr& graph, const Grid& grid);

}  // namespace rabbet::passes
