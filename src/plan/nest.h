#pragma once

#include <vector>

#include "plan/schedule.h"
#include "plan/stage.h"
#include "plan/threads.h"

namespace rabbet::plan {

// How a stage runs over a tile of one shape.
struct TileSchedule {
  Dims extents;
  Schedule schedule;
};

// The part of a product's stage that takes subnormals as zero. flush.h chooses it.
enum class Flush : uint8_t {
  None,
  Terms,  // The loops over the terms of each register tile.
  Stage,  // All of it.
};

struct TiledStage : Stage {
  explicit TiledStage(Stage stage) : Stage(std::move(stage)) {}

  TileSchedule full;
  TileSchedule ragged;  // For the tiles from Nest::full_tiles on.
  Dims tile_order;      // The axes as tiles are numbered along them, slowest first.
  // An output shares its buffer with an input, so no point may be computed twice.
  bool overwrites_input = false;
  Flush flush = Flush::None;
  ThreadMap map;  // On a GPU, where `full` is what one thread runs at a time.
};

// Stages that run tile by tile: all of them on one tile, then all on the next. Tiles are independent.
struct Nest {
  std::vector<TiledStage> stages;
  int64_t rows = 1;  // With several stages, a tile is a run of whole rows out of this many.
  // If not 0, a tile is one row of the first stage, and this many columns of the second, which are all that need it.
  int64_t columns = 0;
  int64_t tiles = 1;
  int64_t full_tiles = 1;
  Values scratch;  // Outputs that nothing else reads. Only the current tile of each is stored.
  double cycles = 0;
  bool is_parallel = false;
  int64_t threads = 0;  // On a GPU, a tile is run by a block of this many.

  // How many elements of `output` a full tile writes, if there are several stages.
  int64_t tile_size(Value output) const;
};

// Cuts `nest` into tiles and schedules its stages. Its `scratch` lists the candidates, of which those that fit remain.
// `price` is choose_schedule's.
void choose_tiles(Nest& nest, double price, const Target& target, IndexSpace& space);
// The same for a GPU, whose scratch is shared memory.
void choose_blocks(Nest& nest, IndexSpace& space);

}  // namespace rabbet::plan
