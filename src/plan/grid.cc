#include "plan/grid.h"

#include "base/arithmetic.h"

namespace rabbet::plan {

Grid::Counts Grid::tiles_along(const Size& size) const {
  Counts tiles;
  for (int axis = 0; axis < kAxes; ++axis) tiles[axis] = ceil_divide(cells[axis], size.cells[axis]);
  tiles[0] += has_edge ? 1 : 0;
  return tiles;
}

int64_t Grid::count_tiles(const Size& size) const {
  const Counts tiles = tiles_along(size);
  return tiles[0] * tiles[1] * tiles[2];
}

Cells Grid::cells_of_tile(int axis, IndexSpace& space) const {
  return {space.variable(first_variable(axis), extent(axis)),
          space.variable(more_variable(axis), sizes.front().cells[axis]) + 1, cells[axis]};
}

}  // namespace rabbet::plan
