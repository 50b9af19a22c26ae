#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "plan/tree.h"

// Tiles whose size is chosen when the program runs. A GEMM packs less with large tiles, but many threads need small
// ones, and one plan has to serve any machine. So its result is cut into *cells*, which are as small as 128 threads
// want, and a tile is a block of cells. For example, a result of 64 rows by 4,096 columns may have 128 cells of 64 by
// 32. Two threads then take 16 tiles of 8 cells each, and 128 threads take one cell each.
//
// No tiling of a GEMM changes the order of a sum, so results do not depend on the choice.

namespace rabbet::plan {

struct Grid {
  // For a GEMM the axes are the columns, the batch and the rows. A nest of rows uses the last two. Tiles are numbered
  // with the last varying fastest.
  static constexpr int kAxes = 3;
  using Counts = std::array<int64_t, kAxes>;

  // The variables that the tree has in place of the tile's number: its first cell, and how many more it has.
  static constexpr int64_t first_variable(int axis) { return 5 + axis; }
  static constexpr int64_t more_variable(int axis) { return 5 + kAxes + axis; }

  struct Size {
    int64_t least_threads;
    Counts cells;
  };

  Counts tiles_along(const Size& size) const;
  int64_t count_tiles(const Size& size) const;
  // How many cells there are along `axis`, with any edge.
  int64_t extent(int axis) const { return cells[axis] + (axis == 0 && has_edge ? 1 : 0); }
  Cells cells_of_tile(int axis, IndexSpace& space) const;

  Counts cells;
  // Whether the columns end in a narrower cell, which `cells` leaves out. It is always a tile of its own.
  bool has_edge = false;
  std::vector<Size> sizes;  // From the largest, which is for one thread, to the smallest.
};

}  // namespace rabbet::plan
