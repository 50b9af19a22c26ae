#pragma once

#include <optional>
#include <string>

#include "plan/stage.h"
#include "plan/target.h"

// How the threads of a GPU share a stage.

namespace rabbet::plan {

inline constexpr int64_t kWarp = 32, kBlock = 256;
// The most scalars in one load or store.
inline constexpr int64_t kWidestAccess = 4;
// One block does this much in about the time that another launch takes.
inline constexpr int64_t kPointsInBlock = 4096, kWorkInBlock = 32768;

// A stage's points are cut into boxes, which are numbered in row-major order and dealt out to the threads of a block.
struct ThreadMap {
  enum class Kind : uint8_t {
    Boxes,    // A thread runs a box as a CPU runs a tile.
    Teams,    // A box is one point, whose terms a team of threads share.
    Squares,  // A block has a square of two axes, and transposes some reads through shared memory.
    Atomics,  // A box is one update of a scatter, applied atomically. Their order does not affect the result.
    Runs,     // A box is one update of a sorted scatter. The first for each index applies all for that index.
  };

  Kind kind = Kind::Boxes;
  int64_t boxes = 1;  // How many boxes one block runs.

  int64_t team = 1;
  // If true, neighbouring threads are in one team and read neighbouring terms. If false, they have neighbouring points.
  bool is_along_terms = false;
  int64_t term_run = 1;  // A thread takes this many terms in a row.

  int64_t read_axis = 0, written_axis = 0;  // The two axes of a square.
  std::vector<Read> transposed;
};

std::string to_string(const ThreadMap& map);

// Whether threads that run along the rows of `stage` make coalesced accesses, so that a block for each row suits it.
bool runs_along_rows(const Stage& stage, const Card& card, IndexSpace& space);

// Whether the windows of a scatter either coincide or stay apart.
bool has_whole_windows(const Node& scatter);
// The op by which a scatter can update memory atomically, with the same result in any order.
std::optional<Op> atomic_combiner_of(const Node& scatter);

}  // namespace rabbet::plan
