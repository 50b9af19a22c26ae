#include "plan/gemm_sizes.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/arithmetic.h"

namespace rabbet::plan {
namespace {

// In cycles for each element, on one core of a Zen 3: packing it, and first reading it from beyond L2.
constexpr double kPack = 0.5, kFetch = 0.2;
constexpr double kTileCycles = 200;

// A grid's sizes are chosen for each of these numbers of threads, and serve from half that number on.
constexpr int64_t kThreadsOfSizes[] = {12, 32, kManyThreads};
// The cost of starting a job on many threads.
constexpr double kHandOffCycles = 20'000;
// The least predicted speed-up that is worth another size of tile, and the same if there is a tile for each thread
// already.
constexpr double kLeastGain = 1.05, kLeastGainWithEnoughTiles = 1.2;

size_t find_stage(const Nest& nest, FunctionRef<bool(const Stage&)> is_it) {
  return std::ranges::find_if(nest.stages, is_it) - nest.stages.begin();
}

}  // namespace

// A block of the right operand takes half of L2, and leaves the rest to what streams past it.
int64_t most_panels(const Gemm& gemm, const Target& target) {
  const int64_t bytes = gemm.depth * gemm.panel * byte_width(gemm.rhs_element);
  return std::clamp<int64_t>(target.l2_bytes / 2 / bytes, 1, gemm.panels);
}

GemmSizes::GemmSizes(const Nest& nest, const Target& target)
    : nest_(nest),
      target_(target),
      product_(find_stage(nest, [](const Stage& stage) { return stage.root->op == Op::Gemm; })),
      node_(*nest.stages[product_].root),
      gemm_(node_) {}

std::optional<size_t> GemmSizes::pack_of(int operand) const {
  const size_t found = find_stage(nest_, [&](const Stage& stage) { return stage.root == node_.operand(operand).node; });
  return found < nest_.stages.size() ? std::optional(found) : std::nullopt;
}

int64_t GemmSizes::count_tiles(GemmTile tile) const {
  const auto [rows, panels] = tile;
  return gemm_.batch * ceil_divide(gemm_.rows, rows) * ceil_divide(gemm_.panels, panels);
}

bool GemmSizes::lacks_tiles(GemmTile tile) const {
  return count_tiles(tile) < kManyThreads &&
         multiply_cycles(gemm_, gemm_.batch * gemm_.rows, target_) >= kManyThreads * kParallelCycles;
}

// Each tile reads, or packs, its rows of one operand and its columns of the other.
double GemmSizes::cycles_with(GemmTile tile) const {
  const int64_t rows = tile.rows, panels = tile.panels;
  const auto reading = [&](int operand, int64_t times) {
    double cycles = kFetch;
    if (const std::optional<size_t> pack = pack_of(operand)) {
      cycles = kPack;
      for (const Work& work : nest_.stages[*pack].work) cycles += work.instructions / 16;
    }
    return cycles * static_cast<double>(node_.operand(operand).type().size()) * static_cast<double>(times);
  };
  const double cycles = multiply_cycles(gemm_, gemm_.batch * gemm_.rows, target_) +
                        reading(0, ceil_divide(gemm_.panels, panels)) + reading(1, ceil_divide(gemm_.rows, rows)) +
                        static_cast<double>(count_tiles(tile) * gemm_.blocks) * kTileCycles;
  // What does not stay in L2 beside the block of the right operand is fetched again for each block.
  const int64_t kept =
      rows * (panels * gemm_.panel + (pack_of(0) ? gemm_.depth : 0)) * byte_width(gemm_.unit.accumulator);
  const double spilled = std::max(0.0, 1 - static_cast<double>(target_.l2_bytes) / 2 / static_cast<double>(kept));
  const double elements = static_cast<double>(node_.type().size()) * static_cast<double>(gemm_.blocks);
  return (cycles + spilled * kFetch * elements) * (kept > kMostScratchBytes ? 2 : 1);
}

double GemmSizes::share_of(GemmTile tile) const {
  return static_cast<double>(tile.rows * tile.panels) / static_cast<double>(gemm_.batch * gemm_.rows * gemm_.panels);
}

GemmTile GemmSizes::choose_tile() const {
  const int64_t height = register_rows(gemm_, target_);
  GemmTile best;
  double least = std::numeric_limits<double>::infinity();
  for (int64_t down = 1; down <= ceil_divide(gemm_.rows, height); down += ceil_divide(down, 4)) {
    const int64_t even = ceil_divide(gemm_.rows, down);
    const int64_t rows = gemm_.rows % down == 0 ? even : round_up(even, height);
    for (int64_t panels = most_panels(gemm_, target_); panels > 0; --panels) {
      const double cycles = cycles_with({rows, panels});
      const double waiting = cycles < kParallelCycles
                                 ? 0
                                 : imbalance(count_tiles({rows, panels}), share_of({rows, panels}), cycles, target_);
      // A ragged edge doubles the code.
      const double score = cycles * (1 + waiting) * (gemm_.panels % panels == 0 ? 1 : 1.01);
      if (score >= least) continue;
      least = score;
      best = {rows, panels};
    }
  }
  return best;
}

// On average, the threads wait for half of the last tile.
double GemmSizes::time_on(int64_t threads, GemmTile tile) const {
  tile = {std::min(tile.rows, gemm_.rows), std::min(tile.panels, gemm_.panels)};
  // A tile of few panels hardly reuses the rows that it brings into L1, and packs short pieces of rows.
  constexpr double kNarrowness = 0.2;
  const double cycles = cycles_with(tile) * (1 + kNarrowness / static_cast<double>(tile.panels)),
               one = cycles * share_of(tile);
  return std::max(cycles / static_cast<double>(threads) + one / 2, one) + kHandOffCycles;
}

// The best tile for many threads, of those that go into `tile` evenly or nearly so.
GemmTile GemmSizes::choose_cell(GemmTile tile) const {
  const int64_t height = register_rows(gemm_, target_);
  // A pack may transpose squares of 8 rows.
  const int64_t step = pack_of(0) ? std::lcm(height, 8) : height;
  Dims heights = {tile.rows};
  for (int64_t rows = step; 3 * rows <= 2 * tile.rows && gemm_.rows >= 8 * height; rows += step) {
    if (tile.rows == gemm_.rows || round_up(tile.rows, rows) <= tile.rows + step) heights.push_back(rows);
  }
  // Each cell repeats the work that a pack shares among its columns.
  const std::optional<size_t> pack = pack_of(1);
  const int64_t fewest_panels = pack && !is_cheap_pack(nest_.stages[*pack]) ? 4 : 1;
  const auto divides_well = [&](int64_t panels) {
    // A narrower last cell is a tile of its own, and so may pack the left operand once more.
    const int64_t across = ceil_divide(gemm_.panels, tile.panels), width = panels * gemm_.panel;
    const bool adds_tiles = gemm_.columns % width != 0 && gemm_.columns / width > (across - 1) * (tile.panels / panels);
    return panels == tile.panels ||
           (tile.panels % panels == 0 && panels >= fewest_panels && !(adds_tiles && pack_of(0) && across < 8));
  };
  const auto rank = [&](GemmTile cell) { return std::pair(lacks_tiles(cell), time_on(kManyThreads, cell)); };
  GemmTile best = tile;
  for (const int64_t rows : heights) {
    for (int64_t panels = tile.panels; panels > 0; --panels) {
      if (divides_well(panels) && rank({rows, panels}) < rank(best)) best = {rows, panels};
    }
  }
  return best;
}

std::pair<GemmTile, std::optional<Grid>> GemmSizes::refine(GemmTile tile) const {
  if (target_.is_serial || count_tiles(tile) == 1) return {tile, std::nullopt};
  const GemmTile cell = choose_cell(tile);
  const double gain = time_on(kManyThreads, tile) / time_on(kManyThreads, cell);
  const bool is_needed = lacks_tiles(tile) && !lacks_tiles(cell);
  if (!is_needed && gain < (count_tiles(tile) < kManyThreads ? kLeastGain : kLeastGainWithEnoughTiles))
    return {tile, std::nullopt};

  const int64_t width = std::min(cell.panels * gemm_.panel, gemm_.columns);
  Grid grid = {{gemm_.columns / width, gemm_.batch, ceil_divide(gemm_.rows, cell.rows)}, gemm_.columns % width != 0};
  grid.sizes = {{1, {std::min(tile.panels / cell.panels, grid.cells[0]), 1, ceil_divide(tile.rows, cell.rows)}}};
  for (const int64_t threads : kThreadsOfSizes) {
    const Grid::Counts larger = grid.sizes.back().cells;
    const auto time_with = [&](const Grid::Counts& cells) {
      return time_on(threads, {cells[2] * cell.rows, cells[0] * cell.panels});
    };
    Grid::Counts best = larger;
    for (int64_t across = larger[0]; across > 0; --across) {
      for (int64_t down = larger[2]; down > 0; --down) {
        if (time_with({across, 1, down}) < time_with(best)) best = {across, 1, down};
      }
    }
    if (threads == kManyThreads) best = {1, 1, 1};
    if (best != larger && (threads == kManyThreads || kLeastGain * time_with(best) < time_with(larger)))
      grid.sizes.push_back({threads / 2, best});
  }
  if (grid.sizes.size() == 1) return {tile, std::nullopt};
  return {cell, std::move(grid)};
}

}  // namespace rabbet::plan
