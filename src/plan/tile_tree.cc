#include "plan/tile_tree.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "plan/gemm.h"
#include "plan/scan_parts.h"

namespace rabbet::plan {
namespace {

class TileWriter {
 public:
  TileWriter(Nest& nest, const Shapes& shapes, double price, const Target& target, IndexSpace& space)
      : nest_(nest), shapes_(shapes), price_(price), target_(target), space_(space) {}

  void run() {
    if (!std::ranges::equal(shapes_, nest_.stages, {}, {}, &Stage::dims)) schedule_stages();
    keep_scratch_that_fits();
    if (may_cut_scan(nest_, target_)) cut_scan(nest_);
    if (lacks_tiles(nest_, shapes_, target_)) cut_into_cells();
    nest_.is_parallel = nest_.tiles > 1 || nest_.grid;
    if (nest_.stages.front().full.schedule.part > 0) {
      nest_.prologue =
          for_full_and_ragged([&](bool is_ragged) { return run_parts(Share::Kind::Subtotals, is_ragged); });
      nest_.body = for_full_and_ragged([&](bool is_ragged) { return run_parts(Share::Kind::Parts, is_ragged); });
    } else {
      nest_.body = for_full_and_ragged([&](bool is_ragged) { return run_stages(is_ragged); });
    }
  }

 private:
  TileSchedule scheduled(const Stage& stage, const Dims& tile) const {
    return schedule_tile(stage, tile, price_, target_, space_);
  }

  void schedule_stages() {
    for (size_t i = 0; i < shapes_.size(); ++i) {
      TiledStage& stage = nest_.stages[i];
      const Dims& tile = shapes_[i];
      stage.full = scheduled(stage, tile);
      stage.ragged = stage.full;
      nest_.tiles = count_tiles(stage.dims, tile);
      for (const int64_t axis : ragged_axes(stage.dims, tile)) {
        Dims rest = tile;
        rest[axis] = stage.dims[axis] % tile[axis];
        stage.ragged = scheduled(stage, rest);
        ragged_tiles_ = nest_.tiles / ceil_divide(stage.dims[axis], tile[axis]);
      }
    }
  }

  // How many elements of `output` a full tile writes, if there are several stages.
  int64_t tile_size(Value output) const {
    const TiledStage& first = nest_.stages.front();
    return output.type().size() / nest_.rows * (product(shapes_.front()) / (product(first.dims) / nest_.rows));
  }

  void keep_scratch_that_fits() {
    int64_t bytes = 0;
    std::erase_if(nest_.scratch, [&](Value value) {
      bytes += tile_size(value) * byte_width(value.element());
      return nest_.tiles == 1 || bytes > kMostScratchBytes;
    });
  }

  static int64_t first_long_axis(const Dims& tile) {
    return std::ranges::find_if(tile, [](int64_t extent) { return extent > 1; }) - tile.begin();
  }

  // A GEMM keeps tiles of rows from being small enough for many threads. So they get a grid (grid.h), whose cells are
  // parts of those tiles. The GEMM takes all the rows of a tile at once, and the other stages one cell at a time.
  void cut_into_cells() {
    const auto is_gemm = [](const Stage& stage) { return stage.root->op == Op::Gemm; };
    if (nest_.tiles == 1 || ragged_tiles_ > 0 || std::ranges::none_of(nest_.stages, is_gemm)) return;
    int64_t common = nest_.rows / nest_.tiles;
    for (const TiledStage& stage : nest_.stages) {
      const Dims& tile = stage.full.extents;
      if (product(tile) == 1 || (is_gemm(stage) && first_long_axis(tile) != 1)) return;
      common = std::gcd(common, tile[first_long_axis(tile)]);
    }
    // A cell has at least two rows.
    const int64_t wanted = std::min(ceil_divide(kManyThreads, nest_.tiles), nest_.rows / nest_.tiles / 2);
    const int64_t cells = largest_divisor(common, wanted);
    if (cells == 1) return;
    nest_.grid = {{1, nest_.tiles, cells}, false, {{1, {1, 1, cells}}, {nest_.tiles / 2 + 1, {1, 1, 1}}}};
    for (size_t i = 0; i < shapes_.size(); ++i) {
      Dims cell = shapes_[i];
      cell[first_long_axis(cell)] /= cells;
      nest_.stages[i].full = nest_.stages[i].ragged = scheduled(nest_.stages[i], cell);
    }
  }

  // The full tiles are numbered first, and then the ragged ones, each in row-major order.
  Point origin_of(size_t number_of_stage, bool is_ragged) const {
    const TiledStage& stage = nest_.stages[number_of_stage];
    const Dims& extents = shapes_[number_of_stage];
    Dims counts;
    for (size_t axis = 0; axis < extents.size(); ++axis) counts.push_back(stage.dims[axis] / extents[axis]);
    const int64_t full_tiles = product(counts);
    Point origin(extents.size());
    for (const int64_t axis : is_ragged ? ragged_axes(stage.dims, extents) : Dims{})
      origin[axis] = std::exchange(counts[axis], 1) * extents[axis];
    const Index number = space_.variable(tile_variable(), nest_.tiles) - (is_ragged ? full_tiles : 0);
    const Point place = unflatten(space_, number.within({0, product(counts) - 1}), counts);
    for (size_t axis = 0; axis < place.size(); ++axis) origin[axis] = origin[axis] + place[axis] * extents[axis];
    return origin;
  }

  Block run_stages(bool is_ragged) const {
    Block block;
    for (const Value value : nest_.scratch) {
      const TiledStage& first = nest_.stages.front();
      const Index row = space_.quotient(flatten(origin_of(0, is_ragged), first.dims), product(first.dims) / nest_.rows);
      block.emplace_back(Allocate{value, tile_size(value), row * (value.type().size() / nest_.rows)});
    }
    const Cells cells = nest_.grid ? nest_.grid->cells_of_tile(2, space_) : Cells();
    for (size_t i = 0; i < nest_.stages.size(); ++i) {
      const TiledStage& stage = nest_.stages[i];
      const Dims& extents = (is_ragged ? stage.ragged : stage.full).extents;
      Point origin = origin_of(i, is_ragged);
      const auto advance = [&](const Index& cell) {
        const int64_t axis = first_long_axis(shapes_[i]);
        if (nest_.grid) origin[axis] = origin[axis] + cell * extents[axis];
      };
      if (stage.root->op == Op::Gemm) {
        advance(cells.first);
        std::ranges::move(multiply_rows(nest_, i, origin, extents[0], cells.count * extents[1], target_, space_),
                          std::back_inserter(block));
      } else {
        advance(cells.each(1, space_));
        Compute compute = {i, std::move(origin), is_ragged};
        block.push_back(nest_.grid ? Statement(cells.loop(1, {std::move(compute)})) : std::move(compute));
      }
    }
    return block;
  }

  Block run_parts(Share::Kind kind, bool is_ragged) const {
    const Cells parts = nest_.grid->cells_of_tile(2, space_);
    return {Compute{0, origin_of(0, is_ragged), is_ragged, {kind, parts.first, parts.count}}};
  }

  Block for_full_and_ragged(FunctionRef<Block(bool is_ragged)> run) const {
    if (ragged_tiles_ == 0) return run(false);
    return {If{tile_variable(), nest_.tiles - ragged_tiles_, run(false), run(true)}};
  }

  int64_t tile_variable() const { return nest_.grid ? Grid::first_variable(1) : 0; }

  Nest& nest_;
  const Shapes& shapes_;
  double price_;
  const Target& target_;
  IndexSpace& space_;
  int64_t ragged_tiles_ = 0;
};

}  // namespace

int64_t count_tiles(const Dims& dims, const Dims& tile) {
  int64_t tiles = 1;
  for (size_t axis = 0; axis < dims.size(); ++axis) tiles *= ceil_divide(dims[axis], tile[axis]);
  return tiles;
}

Dims ragged_axes(const Dims& dims, const Dims& tile) {
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] % tile[axis] != 0) axes.push_back(axis);
  }
  return axes;
}

bool lacks_tiles(const Nest& nest, const Shapes& shapes, const Target& target) {
  return !target.is_serial && nest.cycles >= kManyThreads * kParallelCycles &&
         count_tiles(nest.stages.front().dims, shapes.front()) < kManyThreads;
}

TileSchedule schedule_tile(const Stage& stage, const Dims& tile, double price, const Target& target,
                           IndexSpace& space) {
  return {tile, stage.root->op == Op::Gemm ? gemm_schedule(stage, tile, target)
                                           : choose_schedule(stage, tile, price, target, space)};
}

void write_tiles(Nest& nest, const Shapes& shapes, double price, const Target& target, IndexSpace& space) {
  TileWriter(nest, shapes, price, target, space).run();
}

}  // namespace rabbet::plan
