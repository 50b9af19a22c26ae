#pragma once

#include <utility>
#include <variant>
#include <vector>

#include "ir/graph.h"
#include "plan/index.h"

// What a nest does for one tile, as a small tree of loops. The tiles are a parallel loop around it, whose counter is
// variable 0. A softmax of 2,000 rows of 900 is:
//
//   parallel for t0 < 125:
//     allocate max[16], exp[14400], sum[16]     // Scratch, which each worker has of its own.
//     compute max over [16] at [16*t0]
//     compute exp and sum over [16] at [16*t0]
//     compute divide over [16, 900] at [16*t0, 0]
//
// tile_tree.cc and gemm_tiles.cc write these trees, and kernel/lower/tree.cc turns them into code. Indices here are in
// the variables of the enclosing loops, and in those of the nest's grid (grid.h) if it has one.

namespace rabbet::plan {

inline constexpr int64_t kCacheLine = 64;

struct Statement;
using Block = std::vector<Statement>;

// A serial loop. It runs at least once.
struct For {
  int64_t variable = 0;
  Index count;
  Block body;
  // If `limit` is set, the variable runs from `first` and stays below that. Otherwise it runs from 0.
  Index first = 0;
  int64_t limit = 0;
};

// Each branch knows on which side of `limit` the variable is, so tests for edges fold away in it.
struct If {
  int64_t variable = 0;
  int64_t limit = 0;
  Block below, rest;
};

// For the rest of its block, only a part of `value` exists, in `size` elements of the worker's scratch. The part starts
// at the offset `origin`. It is contiguous, unless `pitch` is set: then it holds `pitch` elements of each row.
struct Allocate {
  Value value;
  int64_t size = 0;
  Index origin;
  int64_t pitch = 0;
};

// Allocates a block of a GEMM's right operand, which `body` packs. If the host has given the nest memory for the whole
// packed operand, the block lies there instead, and `body` is skipped once an earlier run has filled that memory: see
// KeptPack.
struct Pack {
  Allocate block;
  Block body;
};

// The part of a stage that a tile runs, if that is not a box. shares.h and scan_parts.h explain the kinds.
struct Share {
  enum class Kind : uint8_t {
    All,
    Trips,         // The trips of `loop` that start among `count` points from `first`.
    Destinations,  // The updates in a scatter's full box that land in `count` cells from `first`. Each is a ragged box.
    Parts,         // `count` parts of a scan from `first`.
    Subtotals,     // The subtotals of those parts, and none of their results.
  };
  // The cell of an offset in a scatter's result is offset / cell_size % kCells.
  static constexpr int64_t kCells = 128;

  Kind kind = Kind::All;
  Index first = 0, count = 0;
  int64_t loop = 0, cell_size = 1;
};

// Runs a stage of the nest over its full or its ragged box, from `origin`.
struct Compute {
  size_t stage = 0;
  Point origin;
  bool is_ragged = false;
  Share share;
};

// Prefetches `count` elements of `value` for a stage. They may lie beyond the end of the array.
struct Prefetch {
  size_t stage = 0;
  Value value;
  Index offset;
  int64_t count = 0;
};

// Calls a GEMM's microkernel, for a row of `panels` register tiles of `rows` by `columns`.
struct Multiply {
  size_t stage = 0;
  int64_t rows = 0, columns = 0;
  Index panels;
  int64_t lhs_stride = 0;  // The usual stride between rows. For AMX it is exact, and `lhs` has only the first row.
  std::vector<Index> lhs;  // Where each row starts. At the bottom edge, rows past the last repeat the last.
  Index rhs, result;       // The offsets of their first elements.
  // The next block of the right operand is prefetched from `rhs_ahead`, in this many `shares`. This call takes the one
  // numbered `share`.
  Index rhs_ahead, share;
  int64_t shares = 0;
  Index last_row;
  Index depth;  // How many of the unit's groups of terms there are.
  Index block;  // The number of the block of k. All blocks but the first add to the result.
};

struct Statement : std::variant<For, If, Allocate, Pack, Compute, Prefetch, Multiply> {
  using variant::variant;
};

// A tile's cells along an axis of a Grid. The loop over them counts from the grid's edge, and not from the tile's, so
// that the index algebra knows that the counter stays within the array.
struct Cells {
  Index each(int64_t variable, IndexSpace& space) const { return count == 1 ? first : space.variable(variable, total); }
  For loop(int64_t variable, Block body) const {
    return {variable, count, std::move(body), first, count == 1 ? 0 : total};
  }

  Index first = 0, count = 1;
  int64_t total = 1;
};

template <typename Visitor>
void visit(const Statement& statement, const Visitor& visitor) {
  std::visit(visitor, static_cast<const Statement::variant&>(statement));
}

}  // namespace rabbet::plan
