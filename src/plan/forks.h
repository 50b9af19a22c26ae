#pragma once

#include "plan/buffers.h"

// Nests that are independent, and too small to fill a large machine alone, may run at the same time. Attention's three
// projections are such:
//
//   parallel for t0 < 12: q = x wq      // forks
//   parallel for t0 < 12: k = x wk      // forks
//   parallel for t0 < 12: v = x wv      // joins
//
// The host runs the three as one job of 36 tiles if it has the threads, and otherwise one by one. The order of the
// steps is left as it is, so only neighbours are found, with nothing between them but ops on tiny arrays.

namespace rabbet::plan {

// Marks the nests of each fork, and extends the live ranges of their buffers to the join.
void find_forks(Plan& plan, Lifetimes& lifetimes);

}  // namespace rabbet::plan
