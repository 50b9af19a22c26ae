#pragma once

#include "ir/graph.h"
#include "plan/target.h"

namespace rabbet::cpu {

// Rewrites Fft, TopK, linear algebra, and each Sort with a recognisable comparator, as routines with ordinary
// ops around them. The sorts that remain run along their last axis. `graph` must be optimised, and the result
// keeps the invariants of passes::optimize. Scratch memory is sized for `threads`.
GraphPtr call_routines(const GraphPtr& graph, int threads, const plan::Target& target = {});

}  // namespace rabbet::cpu
