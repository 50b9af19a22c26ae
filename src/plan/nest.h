#pragma once

#include <vector>

#include "plan/schedule.h"
#include "plan/stage.h"
#include "plan/threads.h"
#include "plan/tree.h"

namespace rabbet::plan {

// Less work than this, in cycles, is done before other threads could have helped.
inline constexpr double kParallelCycles = 24'000;
// Each worker has scratch of its own. Beyond this much, a value is stored whole instead.
inline constexpr int64_t kMostScratchBytes = 4 << 20;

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
  TileSchedule ragged;  // For the tiles at the far edge of an axis that `full` does not divide.
  // An output shares its buffer with an input, so no point may be computed twice.
  bool overwrites_input = false;
  Flush flush = Flush::None;
  ThreadMap map;  // On a GPU, where `full` is what one thread runs at a time.
};

// Stages that run tile by tile: all of them on one tile, then all on the next. Tiles are independent.
struct Nest {
  std::vector<TiledStage> stages;
  // With several stages, a tile is a run of whole rows out of this many, unless the nest is built around a GEMM.
  int64_t rows = 1;
  bool is_gemm = false;
  int64_t tiles = 1;
  Block body;          // What a CPU does for a tile.
  Values scratch;      // Outputs that nothing else reads. Only the current tile of each is stored.
  int kept_pack = -1;  // Which of the program's kept packs the right operand of its GEMM is, if any.
  double cycles = 0;
  bool is_parallel = false;
  // Nests of one form differ only in their values, which correspond one by one. It is -1 if not known. See
  // equal_nests.h.
  int64_t form = -1;
  Values values;
  int64_t threads = 0;  // On a GPU, a tile is run by a block of this many.
};

// Cuts `nest` into tiles and schedules its stages. Its `scratch` lists the candidates, of which those that fit remain.
// `price` is choose_schedule's.
void choose_tiles(Nest& nest, double price, const Target& target, IndexSpace& space);
// What to add, as a share of their `cycles`, for threads that wait for the last of `tiles`. Each has `share` of the
// work.
double imbalance(int64_t tiles, double share, double cycles, const Target& target);
// The same as choose_tiles for a GPU, whose scratch is shared memory.
void choose_blocks(Nest& nest, const Target& target, IndexSpace& space);
// The most elements, or terms of a reduction, that one thread of a GPU takes in `nest`.
int64_t elements_per_thread(const Nest& nest);

}  // namespace rabbet::plan
