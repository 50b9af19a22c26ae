#pragma once

#include <optional>
#include <vector>

#include "plan/grid.h"
#include "plan/schedule.h"
#include "plan/stage.h"
#include "plan/threads.h"
#include "plan/tree.h"

namespace rabbet::plan {

// A nest of fewer cycles than this runs on one thread, as it would end before other threads could help.
inline constexpr double kParallelCycles = 24'000;
// The most threads that plans are made for. A nest with kParallelCycles of work for each should have as many tiles.
inline constexpr int64_t kManyThreads = 128;
// Each worker has scratch of its own. Beyond this much, a value is stored whole instead.
inline constexpr int64_t kMostScratchBytes = 4 << 20;

// How a stage runs over a tile of one shape.
struct TileSchedule {
  Dims extents;
  Schedule schedule;
};

// The part of a product's stage that flushes subnormals to zero. flush.h chooses it.
enum class Flush : uint8_t {
  None,
  Terms,  // The loops over the terms of each register tile.
  Stage,  // The whole stage.
};

struct TiledStage : Stage {
  explicit TiledStage(Stage stage) : Stage(std::move(stage)) {}

  TileSchedule full;
  TileSchedule ragged;  // For the tiles at the far edge of an axis that `full` does not divide.
  // An output shares its buffer with an input, so no point may be computed twice.
  bool overwrites_input = false;
  Flush flush = Flush::None;
  ThreadMap map;  // Used only on a GPU, where `full` is what one thread runs at a time.
};

// Stages that run tile by tile: all of them on one tile, then all on the next. Tiles are independent.
struct Nest {
  // How many threads its work could feed.
  int64_t useful_threads() const { return static_cast<int64_t>(cycles / kParallelCycles); }

  std::vector<TiledStage> stages;
  // With several stages, each is seen as this many rows, and a tile is a run of whole rows. A nest that is built around
  // a GEMM is tiled differently: see gemm.h.
  int64_t rows = 1;
  bool is_gemm = false;
  int64_t tiles = 1;
  std::optional<Grid> grid;  // If it has one, `tiles` is for few threads, and there are more for many.
  Block body;                // What a CPU does for a tile.
  Block prologue;      // Runs for every tile before any body does, if the grid has more than `tiles`: see scan_parts.h.
  Values scratch;      // Outputs that nothing else reads. Only the current tile of each is stored.
  int kept_pack = -1;  // The index of its GEMM's right operand in ProgramPlan::kept_packs, or -1.
  double cycles = 0;
  bool is_parallel = false;
  // Nests with the same `form` differ only in their `values`, which correspond one to one. `form` is -1 if it is not
  // known. See equal_nests.h.
  int64_t form = -1;
  Values values;
  int64_t threads = 0;  // On a GPU, the number of threads in the block that runs a tile.
};

// Cuts `nest` into tiles and schedules its stages. On entry, `nest.scratch` lists the candidates for scratch, and only
// those that fit are left in it. `price` is as for choose_schedule().
void choose_tiles(Nest& nest, double price, const Target& target, IndexSpace& space);
// The cost of load imbalance, as a fraction of the nest's `cycles`: the time that threads wait for the last of `tiles`
// tiles, each of which has `share` of the work.
double imbalance(int64_t tiles, double share, double cycles, const Target& target);
// The same as choose_tiles for a GPU, whose scratch is shared memory.
void choose_blocks(Nest& nest, const Target& target, IndexSpace& space);
// The most elements, or terms of a reduction, that one thread of a GPU takes in `nest`.
int64_t elements_per_thread(const Nest& nest);

}  // namespace rabbet::plan
