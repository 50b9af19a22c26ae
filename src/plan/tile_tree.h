#pragma once

#include <vector>

#include "plan/nest.h"

// Writes the tree of a nest for the tiles that tiles.cc has chosen. tree.h shows the result for a softmax.

namespace rabbet::plan {

// A tile's extents, for each stage. At most one axis of each is ragged.
using Shapes = std::vector<Dims>;

int64_t count_tiles(const Dims& dims, const Dims& tile);
// The axes that `tile` does not divide.
Dims ragged_axes(const Dims& dims, const Dims& tile);
// Whether the nest has work for many threads, but too few tiles of these shapes.
bool lacks_tiles(const Nest& nest, const Shapes& shapes, const Target& target);

// `price` is as for choose_schedule().
TileSchedule schedule_tile(const Stage& stage, const Dims& tile, double price, const Target& target, IndexSpace& space);
// On entry, each stage is scheduled as one tile.
void write_tiles(Nest& nest, const Shapes& shapes, double price, const Target& target, IndexSpace& space);

}  // namespace rabbet::plan
