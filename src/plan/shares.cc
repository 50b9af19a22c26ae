#include "plan/shares.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "plan/tile_tree.h"

namespace rabbet::plan {
namespace {

// In cycles: testing whether a tile owns an update, and the mispredicted branch when it does.
constexpr double kTestCycles = 3, kMispredictCycles = 15, kCyclesToHideTest = 8 * kTestCycles;
// Owners are used if they leave at most this part of a box's time.
constexpr double kMostTime = 0.75;
// A scatter needs work for this many threads. Below that, its columns are enough.
constexpr int64_t kFewestOwners = 32;
constexpr int64_t kWideWindow = 64;
// Smaller cells would make threads fight over cache lines.
constexpr int64_t kLeastCellBytes = 8 * kCacheLine;

bool share_trips(Nest& nest, const Dims& box, IndexSpace& space) {
  const TiledStage& stage = nest.stages.front();
  const std::vector<Loop>& loops = stage.full.schedule.points.loops;
  const auto loop = std::ranges::max_element(loops, {}, [](const Loop& each) { return each.splits.size(); });
  if (stage.anchor || !stage.may_repeat() || loop == loops.end() || loop->splits.empty()) return false;
  const int64_t trips = loop->extent / loop->block(),
                tiles = std::min({trips, nest.useful_threads(), 2 * kManyThreads});
  if (tiles < 2 * count_tiles(stage.dims, box)) return false;

  const int64_t points = trips / tiles * loop->block();
  nest.tiles = ceil_divide(loop->extent, points);
  const Share share = {Share::Kind::Trips, space.variable(0, nest.tiles) * points, points, loop - loops.begin()};
  nest.body = {Compute{.origin = Point(stage.dims.size()), .share = share}};
  return true;
}

// The grid has a cell along its second axis for each box, and the result's cells along its third. Unless there are more
// threads than boxes, a tile owns all of those.
bool share_destinations(Nest& nest, Dims box, double price, const Target& target, IndexSpace& space) {
  TiledStage& stage = nest.stages.front();
  const Node& scatter = *stage.root;
  const auto& attrs = scatter.attrs<ScatterAttrs>();
  if (attrs.sorted || has_general_region(scatter) || !has_whole_windows(scatter)) return false;
  const int64_t width = product(pick(stage.dims, attrs.axes.window));
  // A grid's boxes are all alike. If the best are not, owners can take their place where windows are wide.
  if (!ragged_axes(stage.dims, box).empty()) {
    if (width < kWideWindow || count_tiles(stage.dims, box) >= kFewestOwners) return false;
    box = stage.dims;
  }
  Dims window(box.size(), 1), counts;
  for (const int64_t axis : attrs.axes.window) window[axis] = box[axis];
  for (size_t axis = 0; axis < box.size(); ++axis) counts.push_back(stage.dims[axis] / box[axis]);
  const int64_t boxes = product(counts);
  const auto cell_size = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::max(width, kLeastCellBytes / byte_width(scatter.type().element))));
  if (nest.useful_threads() < kFewestOwners || scatter.type().size() < Share::kCells * cell_size) return false;

  const int64_t visits = product(stage.dims) / product(window);
  const double cycles = nest.cycles / static_cast<double>(visits);
  Grid grid = {{1, boxes, Share::kCells}, false, {{1, {1, 1, Share::kCells}}}};
  for (int64_t owners = 2; boxes * owners <= std::min(nest.useful_threads(), 2 * kManyThreads - 1); owners *= 2) {
    if (kTestCycles + (cycles + kMispredictCycles) / static_cast<double>(owners) < kMostTime * cycles)
      grid.sizes.push_back({boxes * owners, {1, 1, Share::kCells / owners}});
  }
  if (grid.sizes.size() == 1) return false;

  stage.full = schedule_tile(stage, box, price, target, space);
  stage.ragged = schedule_tile(stage, window, price, target, space);
  Point origin = unflatten(space, grid.cells_of_tile(1, space).first, counts);
  for (size_t axis = 0; axis < box.size(); ++axis) origin[axis] = origin[axis] * box[axis];
  const Cells cells = grid.cells_of_tile(2, space);
  const Share share = {
      .kind = Share::Kind::Destinations, .first = cells.first, .count = cells.count, .cell_size = cell_size};
  nest.body = {Compute{0, origin, true, share}};
  // A tile that owns all the cells need not test, which counts if the windows are small.
  if (cycles < kCyclesToHideTest)
    nest.body = {If{Grid::more_variable(2), Share::kCells - 1, nest.body, {Compute{0, origin}}}};
  nest.tiles = boxes;
  nest.grid = std::move(grid);
  return true;
}

}  // namespace

bool try_shares(Nest& nest, const Dims& box, double price, const Target& target, IndexSpace& space) {
  if (nest.stages.size() > 1 || target.is_serial) return false;
  nest.is_parallel = nest.stages.front().root->op == Op::Scatter ? share_destinations(nest, box, price, target, space)
                                                                 : share_trips(nest, box, space);
  return nest.is_parallel;
}

}  // namespace rabbet::plan
