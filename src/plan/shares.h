#pragma once

#include "plan/nest.h"

// Tiles for two kinds of stage that have too few boxes for many threads.
//
// A concatenation of many pieces is quick only if its loop is split where each piece ends, and those places would
// differ from box to box. So each tile has the whole stage's loops, and takes a share of their *trips*.
//
// Any two updates of a scatter may collide, so its boxes can only divide the columns. Instead, each tile owns some of
// the result, and takes the updates whose *destinations* it owns. For x.at[ids].add(u), on four threads:
//
//   parallel for t < 4:
//     for each i, in order:
//       if the cell of x[ids[i]] is among the 32 from 32 * t: x[ids[i]] += u[i]
//
// Each element gets its updates in the original order. Every tile reads all the indices, so a grid (grid.h) keeps the
// tiles as few as the threads.

namespace rabbet::plan {

// Writes the nest's tree with shares, if those are better than tiles of its best `box`. On entry, each stage is
// scheduled as one tile. `price` is as for choose_schedule().
bool try_shares(Nest& nest, const Dims& box, double price, const Target& target, IndexSpace& space);

}  // namespace rabbet::plan
