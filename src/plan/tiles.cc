// Tiles every nest but a GEMM's. A single stage is cut into boxes, and several stages into runs of the same rows. A
// cost model weighs each tiling's memory traffic, wasted lanes and idle threads. tile_tree.h writes the loops.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "plan/access.h"
#include "plan/gemm.h"
#include "plan/scan_parts.h"
#include "plan/shares.h"
#include "plan/tile_tree.h"

namespace rabbet::plan {
namespace {

// About this many instructions find a tile's place and start one stage's loops.
constexpr double kTileInstructions = 120;
// A core reads its L2 about this many times as fast as what lies beyond.
constexpr double kL2Speedup = 5.3;
// A ragged tile doubles the code.
constexpr double kRaggedPenalty = 1.04;
constexpr double kUnfitPenalty = 16;
// What a large nest is charged for having too few tiles for many threads, and again for each halving. If the first
// penalty is not enough, the search is repeated with the second.
constexpr double kFewTilesPenalty = 0.1, kLastFewTilesPenalty = 0.5;
// In a smaller nest, finer tilings are tried if each tile has work for more threads than this.
constexpr int64_t kMostThreadsForTile = 8;

// The box that holds `size` consecutive points from any multiple of `size`, if there is such a box.
std::optional<Dims> box_of(const Dims& dims, int64_t size) {
  Dims tile = dims;
  int64_t inner = product(dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const bool is_first = inner == product(dims);
    inner /= dims[axis];
    tile[axis] = std::max<int64_t>(size / inner, 1);
    if (size < inner) continue;
    return size % inner == 0 && (is_first || dims[axis] % tile[axis] == 0) ? std::optional(tile) : std::nullopt;
  }
  return tile;
}

// The box that holds one of `outer` slabs of the leading axes, and `rows` out of `period` along the next axis.
std::optional<Dims> box_within(const Dims& dims, int64_t outer, int64_t rows, int64_t period) {
  Dims tile = dims;
  int64_t slabs = 1;
  for (size_t axis = 0; axis < dims.size(); slabs *= std::exchange(tile[axis++], 1)) {
    if (slabs != outer || dims[axis] == 1) continue;
    if (dims[axis] % period != 0) break;
    tile[axis] = dims[axis] / period * rows;
    return tile;
  }
  return std::nullopt;
}

// Candidate tile sizes for an axis of `extent`: its divisors, and multiples of `block`.
Dims tile_sizes(int64_t extent, int64_t block) {
  Dims candidates;
  for (int64_t parts = 2; parts < 2 * extent && parts < (1 << 16); parts += std::max<int64_t>(parts / 3, 1)) {
    const int64_t most = ceil_divide(extent, parts);
    candidates.push_back(largest_divisor(extent, most));
    if (round_up(most, block) < extent) candidates.push_back(round_up(most, block));
  }
  std::sort(candidates.begin(), candidates.end());
  candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
  return candidates;
}

class Tiler {
 public:
  Tiler(Nest& nest, double price, const Target& target, IndexSpace& space)
      : nest_(nest), price_(price), target_(target), costs_(target.costs), space_(space) {}

  void run() {
    Shapes whole;
    double overhead = kParallelCycles;
    for (TiledStage& stage : nest_.stages) {
      stage.full = schedule_tile(stage, stage.dims, price_, target_, space_);
      nest_.cycles += stage.full.schedule.cycles + traffic(stage, stage.dims) * costs_.from_memory;
      whole.push_back(stage.dims);
      // If the nest is shared, a second core has to fetch its half of the data.
      overhead += static_cast<double>(product(stage.dims) * stage.element_bytes) / 2 * costs_.from_memory /
                  static_cast<double>(nest_.stages.size());
    }
    best_ = whole;
    has_cheap_parts_ = nest_.stages.front().reassociates && may_cut_scan(nest_, target_);
    if (nest_.cycles >= overhead) {
      search(whole, kFewTilesPenalty);
      if (try_shares(nest_, best_.front(), price_, target_, space_)) return;
      // A nest with a GEMM, or a long scan, gets cells instead (tile_tree.cc), which cost nothing on few threads.
      const auto is_gemm = [](const Stage& stage) { return stage.root->op == Op::Gemm; };
      if (lacks_tiles(nest_, best_, target_) && std::ranges::none_of(nest_.stages, is_gemm) && !has_cheap_parts_)
        search(whole, kLastFewTilesPenalty);
    }
    write_tiles(nest_, best_, price_, target_, space_);
  }

 private:
  void search(const Shapes& whole, double few_tiles_penalty) {
    few_tiles_penalty_ = few_tiles_penalty;
    best_cycles_ = std::numeric_limits<double>::infinity();
    consider(whole);
    nest_.stages.size() == 1 ? try_boxes(nest_.stages.front()) : try_rows();
    if (wants_finer_tiles()) nest_.stages.size() == 1 ? try_smaller_boxes() : try_ragged_rows();
  }

  // Whether the best tiling so far leaves threads idle. That happens when the extents have few divisors.
  bool wants_finer_tiles() const {
    if (has_cheap_parts_) return false;
    const int64_t tiles = count_tiles(nest_.stages.front().dims, best_.front());
    return lacks_tiles(nest_, best_, target_) ||
           (!target_.is_serial && kMostThreadsForTile * tiles < std::min(nest_.useful_threads(), kManyThreads));
  }

  void try_rows() {
    int64_t block = 1;
    for (const TiledStage& stage : nest_.stages) {
      const std::vector<Loop>& loops = stage.full.schedule.points.loops;
      const auto outermost = std::ranges::find_if(loops, [](const Loop& loop) { return loop.extent > 1; });
      if (outermost != loops.end() && outermost->extent == nest_.rows) block = std::lcm(block, outermost->block());
    }
    Dims sizes = tile_sizes(nest_.rows, block == 1 ? 16 : block);
    // A large nest may need tiles as small as a GEMM's register tile.
    for (const TiledStage& stage : nest_.stages) {
      if (stage.root->op == Op::Gemm) sizes.push_back(std::min(stage.full.schedule.points.loops[1].unroll, nest_.rows));
    }
    for (const int64_t rows : sizes) {
      Shapes shapes;
      for (const TiledStage& stage : nest_.stages) {
        if (auto box = box_of(stage.dims, product(stage.dims) / nest_.rows * rows)) shapes.push_back(*std::move(box));
      }
      if (shapes.size() == nest_.stages.size()) consider(shapes);
    }
  }

  // Tries tiles that are slabs of the leading axes. A reduction or a transpose may also be cut along its vector axis.
  void try_boxes(const TiledStage& stage) {
    const Loops& points = stage.full.schedule.points;
    const auto cuts_of = [&](int64_t axis) {
      const int64_t block = points.loops[std::min(axis, std::ssize(points.loops) - 1)].block();
      return stage.axes[axis].is_parallel ? tile_sizes(stage.dims[axis], std::lcm(block, grain_of(stage, axis)))
                                          : Dims{};
    };
    const int64_t lanes = points.vector_loop();
    const auto is_across = [&](const Read& read) { return read.offset.stride(lanes) > kCacheLine; };
    const bool transposes =
        lanes >= 0 && lanes + 1 == std::ssize(stage.dims) && std::ranges::any_of(stage.reads, is_across);
    const int64_t vector = stage.anchor || !stage.may_repeat() || transposes ? lanes : -1;
    const Dims columns = vector < 0 ? Dims{} : cuts_of(vector);
    const auto try_columns = [&](Dims tile) {
      for (const int64_t extent : columns) {
        tile[vector] = extent;
        if (ragged_axes(stage.dims, tile).size() < 2) consider({tile});
      }
    };
    Dims tile = stage.dims;
    try_columns(tile);
    for (int64_t axis = 0; axis < std::ssize(tile); ++axis) {
      for (const int64_t extent : cuts_of(axis)) {
        tile[axis] = extent;
        consider({tile});
        if (axis < vector) try_columns(tile);
      }
      if (stage.axes[axis].is_parallel) tile[axis] = 1;
    }
  }

  // Cuts the best box so far along any further axis, for as long as that helps.
  void try_smaller_boxes() {
    const TiledStage& stage = nest_.stages.front();
    for (Dims box; box != best_.front() && wants_finer_tiles();) {
      box = best_.front();
      for (size_t axis = 0; axis < box.size(); ++axis) {
        for (const int64_t extent : stage.axes[axis].is_parallel ? tile_sizes(box[axis], 1) : Dims{}) {
          Dims tile = box;
          tile[axis] = extent;
          if (ragged_axes(stage.dims, tile).size() < 2) consider({tile});
        }
      }
    }
  }

  // Tries runs of rows that start afresh at each step of an outer axis, so that each head of an attention over 197
  // tokens ends in a ragged tile.
  void try_ragged_rows() {
    int64_t outer = 1;
    for (const int64_t extent : nest_.stages.front().dims) {
      outer *= extent;
      if (extent == 1 || nest_.rows % outer != 0) continue;
      const int64_t period = nest_.rows / outer;
      for (const int64_t rows : tile_sizes(period, 4)) {
        Shapes shapes;
        for (const TiledStage& stage : nest_.stages) {
          if (auto box = box_within(stage.dims, outer, rows, period)) shapes.push_back(*std::move(box));
        }
        if (shapes.size() == nest_.stages.size()) consider(shapes);
      }
    }
  }

  void consider(const Shapes& shapes) {
    const Dims& dims = nest_.stages.front().dims;
    const auto tiles = static_cast<double>(count_tiles(dims, shapes.front()));
    const double share = static_cast<double>(product(shapes.front())) / static_cast<double>(product(dims));
    double cycles = 0, written = 0;
    for (size_t i = 0; i < shapes.size(); ++i) {
      const TiledStage& stage = nest_.stages[i];
      cycles += stage.full.schedule.cycles * waste(stage, shapes[i]) + tiles * kTileInstructions * costs_.instruction;
      cycles += traffic(stage, shapes[i]) * costs_.from_memory;
      for (const Value output : stage.outputs) written += static_cast<double>(output.type().bytes());
    }
    if (shapes.size() > 1 && written * share > static_cast<double>(target_.l1_bytes) / 2) {
      cycles += 2 * written *
                (written * share > static_cast<double>(target_.l2_bytes) / 2 ? costs_.from_memory
                                                                             : costs_.from_memory / kL2Speedup);
    }
    double scratch = 0;
    for (const Value value : nest_.scratch) scratch += static_cast<double>(value.type().bytes());
    // Scratch that does not fit is stored whole, which takes a workspace of its full size and two trips to memory.
    if (scratch * share > kMostScratchBytes) cycles += kUnfitPenalty * scratch * costs_.from_memory;
    const double waiting = 1 + imbalance(count_tiles(dims, shapes.front()), share, cycles, target_);
    if (has_cheap_parts_) {
      cycles *= std::min(waiting, kTwoPasses);
    } else {
      cycles *= waiting;
      if (lacks_tiles(nest_, shapes, target_)) cycles *= 1 + few_tiles_penalty_ * (1 + std::log2(kManyThreads / tiles));
    }
    if (!ragged_axes(dims, shapes.front()).empty()) cycles *= kRaggedPenalty;
    if (cycles >= best_cycles_) return;
    best_cycles_ = cycles;
    best_ = shapes;
  }

  // How much longer the stage takes when cut into `tile`, as unrolled blocks go partly unused and loops lose their
  // splits.
  static double waste(const TiledStage& stage, const Dims& tile) {
    const std::vector<Loop>& loops = stage.full.schedule.points.loops;
    // Each tile reads the whole of a GEMM's right operand, so a tile with less than a register tile's rows is slow.
    if (stage.root->op == Op::Gemm) return tile[1] < std::min(loops[1].unroll, loops[1].extent) ? 2 : 1;
    double waste = 1;
    for (size_t i = 0; i < loops.size(); ++i) {
      const int64_t extent = i + 1 == loops.size() ? product(std::span(tile).subspan(i)) : tile[i];
      if (extent == loops[i].extent) continue;
      // A partly used unroll factor only loses some reuse, whereas unused lanes are wasted in full.
      const auto padded = [&](int64_t unit) {
        return static_cast<double>(round_up(extent, unit)) / static_cast<double>(extent);
      };
      waste *= padded(loops[i].lanes) * (0.7 + 0.3 * padded(loops[i].block()));
      // Vectors that were aligned now straddle cache lines.
      if (extent % loops[i].lanes != 0 && loops[i].extent % loops[i].lanes == 0) waste *= 1.1;
      if (loops[i].lanes > 1 && !loops[i].splits.empty()) waste *= 1.5;
      if (loops[i].lanes > 1 && extent % grain_of(stage, static_cast<int64_t>(i)) != 0) waste *= 1.5;
    }
    const auto is_on_tiled_axis = [&](SplitPoint point) {
      return point.variable < std::ssize(tile) && tile[point.variable] < stage.dims[point.variable];
    };
    return waste * (1 + 0.02 * static_cast<double>(std::ranges::count_if(stage.split_points, is_on_tiled_axis)) *
                            (stage.root->op == Op::Concatenate ? 20 : 1));
  }

  // The bytes that the stage moves to and from beyond its core's own caches.
  double traffic(const TiledStage& stage, const Dims& tile) const {
    double bytes = 0;
    Value last;
    for (const Read& read : stage.reads) {
      // Reads of one array, as in a stencil, mostly share their cache lines.
      if (read.source != last && !is_written_here(read.source))
        bytes += traffic(stage, tile, read.offset, read.source.type());
      last = read.source;
    }
    for (const Value output : stage.outputs) {
      if (std::ranges::count(nest_.scratch, output) == 0) bytes += traffic(stage, tile, stage.written, output.type());
    }
    return bytes;
  }

  double traffic(const TiledStage& stage, const Dims& tile, const Index& offset, const Type& type) const {
    const auto cache = static_cast<double>(target_.l2_bytes) / 2;
    const auto whole = static_cast<double>(type.bytes());
    if (whole <= cache) return 0;
    const Variables variables = offset.variables();
    double footprint = byte_width(type.element);
    double run = std::numeric_limits<double>::infinity();
    for (int64_t i = 0; i < std::ssize(stage.extents); ++i) {
      if ((variables & variable_bit(i)) == 0) continue;
      const bool is_tiled = i < std::ssize(tile) && tile[i] < stage.dims[i];
      footprint *= static_cast<double>(is_tiled ? tile[i] : stage.extents[i]);
      if (is_tiled && offset.stride(i) != 0) {
        run = std::min(run, static_cast<double>(std::abs(offset.stride(i)) * tile[i] * byte_width(type.element)));
      }
    }
    double repeats = static_cast<double>(count_tiles(stage.dims, tile));
    double share = 1;
    for (int64_t i = 0; i < std::ssize(tile); ++i) {
      if (variables & variable_bit(i)) share *= static_cast<double>(tile[i]) / static_cast<double>(stage.dims[i]);
    }
    footprint = std::min(footprint, whole * share);
    // Data that is invariant in a loop is read again at each of its trips, unless it stays in the cache.
    double inner = footprint;
    const Loops& points = stage.full.schedule.points;
    for (const int64_t i : points.order) {
      const auto trips = static_cast<double>(ceil_divide(tile[i], points.loops[i].block()));
      if (variables & variable_bit(i)) {
        inner /= trips;
      } else if (inner > cache) {
        repeats *= trips;
      }
    }
    return footprint * repeats * (1 + 256 / run);
  }

  bool is_written_here(Value value) const {
    return std::ranges::any_of(nest_.stages,
                               [&](const Stage& stage) { return std::ranges::count(stage.outputs, value) > 0; });
  }

  Nest& nest_;
  double price_;
  const Target& target_;
  const Costs& costs_;
  IndexSpace& space_;
  bool has_cheap_parts_ = false;  // It is a scan whose parts can stand in for tiles, at the cost of a quick pass.
  Shapes best_;
  double best_cycles_ = 0, few_tiles_penalty_ = 0;
};

}  // namespace

// One plan serves any number of threads. So a tiling is judged on two threads, where it matters whether the number of
// tiles is even, and then by the logarithm of its time on more. Halving the time on 128 threads is worth about 5% on
// two.
double imbalance(int64_t tiles, double share, double cycles, const Target& target) {
  if (target.is_serial) return 0;
  // The cost of starting a job on the pool, and of learning that each thread has finished it.
  constexpr double kHandOffCycles = 2000, kCyclesPerThread = 200;
  const auto slowdown = [&](int64_t threads) {
    const double tile = share * cycles, ideal = cycles / static_cast<double>(threads);
    const double waiting = kHandOffCycles + kCyclesPerThread * static_cast<double>(std::min(tiles, threads));
    return std::log((std::max(ideal + tile / 2, tile) + waiting) / (ideal + kHandOffCycles));
  };
  return 0.6 * (static_cast<double>(round_up(tiles, 2)) * share - 1) + 0.2 * share + 0.06 * slowdown(8) +
         0.07 * slowdown(kManyThreads);
}

void choose_tiles(Nest& nest, double price, const Target& target, IndexSpace& space) {
  nest.is_gemm ? tile_gemm(nest, price, target, space) : Tiler(nest, price, target, space).run();
}

}  // namespace rabbet::plan
