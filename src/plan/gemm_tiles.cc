// Chooses a GEMM's tile sizes and writes its tree of loops. gemm.h shows such a tree.

#include <algorithm>
#include <limits>
#include <utility>

#include "base/arithmetic.h"
#include "plan/gemm.h"

namespace rabbet::plan {
namespace {

// In cycles for each element, on one core of a Zen 3: packing it, and first reading it from beyond L2.
constexpr double kPack = 0.5, kFetch = 0.2;
constexpr double kTileCycles = 200;
// How many rows ahead a pack prefetches its source. From 4 to 8 were about as fast.
constexpr int64_t kRowsAhead = 6;

// The counters of the loops.
enum Counter : int64_t { kTile, kBatch, kDepth, kColumns, kRows };

// A block of the right operand takes half of L2, and leaves the rest to what streams past it.
int64_t most_panels(const Gemm& gemm, const Target& target) {
  const int64_t bytes = gemm.depth * gemm.panel * byte_width(gemm.rhs_element);
  return std::clamp<int64_t>(target.l2_bytes / 2 / bytes, 1, gemm.panels);
}

void append(Block& block, Block more) { std::ranges::move(more, std::back_inserter(block)); }

// `body`, with a second version for the last value of `variable` if that one is ragged.
Block with_ragged_end(int64_t variable, int64_t count, bool is_ragged, FunctionRef<Block(bool is_last)> body) {
  if (!is_ragged || count == 1) return body(false);
  return {If{variable, count - 1, body(false), body(true)}};
}

// Writes the calls of the microkernel for one block of the three axes.
class Multiplier {
 public:
  Multiplier(const Nest& nest, size_t stage, const Target& target, IndexSpace& space)
      : stage_(stage),
        gemm_(*nest.stages[stage].root),
        lhs_(nest.stages[stage].reads.front().offset),
        height_(register_rows(gemm_, target)),
        space_(space) {}

  Index block() const { return space_.variable(kDepth, gemm_.blocks); }

  Index lhs_offset(const Index& batch, const Index& row) const {
    const bool has_blocks = gemm_.lhs_stride != gemm_.terms;
    return offset_at(lhs_, {batch, row, 0, has_blocks ? block() : 0, has_blocks ? 0 : block() * gemm_.depth}, space_);
  }
  Index rhs_offset(const Index& batch, const Index& panel) const {
    return ((batch * gemm_.blocks + block()) * gemm_.panels + panel) * (gemm_.depth * gemm_.panel);
  }
  Index result_offset(const Index& batch, const Index& row, const Index& panel) const {
    return (batch * gemm_.rows + row) * gemm_.columns + panel * gemm_.panel;
  }

  // Register tiles that all have one height waste the rows that overhang. Where that waste matters, the last few tiles
  // are one row shorter: 32 rows are 2 tiles of 6 and 4 of 5.
  Block multiply(const Index& batch, const Index& first_row, const Index& rows, const Index& panel,
                 int64_t columns) const {
    const int64_t count = ceil_divide(rows.range().high, height_);
    const int64_t height = round_up(ceil_divide(rows.range().high, count), gemm_.unit.rows);
    const int64_t lower = count * height - rows.range().high;
    const Index next = next_block_offset(batch, panel, ceil_divide(columns, gemm_.panel));
    const auto sweep = [&](const Index& first, const Index& extent, int64_t tall, int64_t earlier_trips) {
      const Index trips = space_.quotient(extent + (tall - 1), tall);
      const Index row = space_.variable(kRows, trips.range().high) * tall;
      const Index last_row = space_.clamp(extent - row - 1, tall - 1);
      For loop = {kRows, trips, across(batch, first + row, tall, last_row, panel, columns)};
      // Each trip prefetches an equal share of the right operand's next block.
      Multiply& call = std::get<Multiply>(loop.body.front());
      const int64_t share = ceil_divide(call.panels * gemm_.depth * gemm_.panel, count);
      call.rhs_ahead = next + (space_.variable(kRows, trips.range().high) + earlier_trips) * share;
      call.shares = count;
      return loop;
    };
    if (!rows.is_constant() || lower * 32 <= rows.constant() || gemm_.unit.rows > 1)
      return {sweep(first_row, rows, height, 0)};
    const int64_t upper = (count - lower) * height;
    return {sweep(first_row, upper, height, 0), sweep(first_row + upper, rows - upper, height - 1, count - lower)};
  }

 private:
  // The offset of the right operand's next block of k, for a tile of `panels` panels. After a tile's last block comes
  // the first block of the tile to its right.
  Index next_block_offset(const Index& batch, const Index& panel, int64_t panels) const {
    const Index wraps = space_.quotient(block() + 1, gemm_.blocks);
    return rhs_offset(batch, panel + wraps * panels) +
           (Index(1) - wraps * gemm_.blocks) * (gemm_.panels * gemm_.depth * gemm_.panel);
  }

  // The microkernel calls for one row of register tiles: the whole panels, and then any partial one at the right edge.
  Block across(const Index& batch, const Index& row, int64_t rows, const Index& last_row, const Index& panel,
               int64_t columns) const {
    const int64_t group = gemm_.unit.group, whole = columns / gemm_.panel;
    const Index depth = space_.clamp(Index(gemm_.terms / group) - block() * (gemm_.depth / group), gemm_.depth / group);
    std::vector<Index> lhs;
    for (int64_t i = 0; i < (gemm_.unit.has_tiles() ? 1 : rows); ++i)
      lhs.push_back(lhs_offset(batch, row + space_.clamp(last_row, i)));
    const auto call = [&](const Index& first, int64_t width, int64_t panels) {
      return Multiply{.stage = stage_,
                      .rows = rows,
                      .columns = width,
                      .panels = panels,
                      .lhs_stride = step_of(lhs_, 1, space_),
                      .lhs = lhs,
                      .rhs = rhs_offset(batch, first),
                      .result = result_offset(batch, row, first),
                      .last_row = last_row,
                      .depth = depth,
                      .block = block()};
    };
    Block calls;
    if (whole > 0) calls.emplace_back(call(panel, gemm_.panel, whole));
    if (columns % gemm_.panel != 0) calls.emplace_back(call(panel + whole, columns % gemm_.panel, 1));
    return calls;
  }

  size_t stage_;
  Gemm gemm_;
  Index lhs_;
  int64_t height_;
  IndexSpace& space_;
};

// Whether `offset` depends on indices that only the stage's own code can work out.
bool is_gathered(const Stage& stage, const Index& offset) {
  return std::ranges::any_of(offset.terms(), [&](const Term& term) {
    const Atom& atom = *term.atom;
    return atom.kind == Atom::Kind::Unknown ? !slice_start_of(stage, atom) : is_gathered(stage, atom.of);
  });
}

size_t find_stage(const Nest& nest, FunctionRef<bool(const Stage&)> is_it) {
  return std::ranges::find_if(nest.stages, is_it) - nest.stages.begin();
}

struct GemmTile {
  int64_t rows = 0, panels = 0;
};

class GemmTiler {
 public:
  GemmTiler(Nest& nest, double price, const Target& target, IndexSpace& space)
      : nest_(nest),
        price_(price),
        target_(target),
        space_(space),
        product_(find_stage(nest, [](const Stage& stage) { return stage.root->op == Op::Gemm; })),
        node_(*nest.stages[product_].root),
        gemm_(node_),
        multiplier_(nest, product_, target, space) {}

  // The tile with the lowest estimated cost.
  GemmTile choose_tile() const {
    const int64_t height = register_rows(gemm_, target_);
    GemmTile best;
    double least = std::numeric_limits<double>::infinity();
    for (int64_t down = 1; down <= ceil_divide(gemm_.rows, height); down += ceil_divide(down, 4)) {
      const int64_t even = ceil_divide(gemm_.rows, down);
      const int64_t rows = gemm_.rows % down == 0 ? even : round_up(even, height);
      for (int64_t panels = most_panels(gemm_, target_); panels > 0; --panels) {
        const double cycles = cycles_with(rows, panels);
        const double share =
            static_cast<double>(rows * panels) / static_cast<double>(gemm_.batch * gemm_.rows * gemm_.panels);
        const double waiting =
            cycles < kParallelCycles ? 0 : imbalance(count_tiles(rows, panels), share, cycles, target_);
        // A ragged edge doubles the code.
        const double score = cycles * (1 + waiting) * (gemm_.panels % panels == 0 ? 1 : 1.01);
        if (score >= least) continue;
        least = score;
        best = {rows, panels};
      }
    }
    return best;
  }

  void write(GemmTile size) {
    rows_ = std::clamp<int64_t>(size.rows, 1, gemm_.rows);
    panels_ = std::clamp<int64_t>(size.panels, 1, gemm_.panels);
    nest_.cycles = cycles_with(rows_, panels_);
    const Dims counts = {ceil_divide(gemm_.panels, panels_), gemm_.batch, ceil_divide(gemm_.rows, rows_)};
    nest_.tiles = product(counts);
    nest_.is_parallel = nest_.tiles > 1 && nest_.cycles >= kParallelCycles;
    place_ = unflatten(space_, space_.variable(kTile, nest_.tiles), counts);
    const int64_t columns = std::min(panels_ * gemm_.panel, gemm_.columns), rest = gemm_.columns % columns;
    if (rest == 0) {
      nest_.body = tile(columns, false);
    } else {
      nest_.body = {If{kTile, nest_.tiles - counts[1] * counts[2], tile(columns, false), tile(rest, true)}};
    }
  }

 private:
  std::optional<size_t> pack_of(int operand) const {
    const size_t found =
        find_stage(nest_, [&](const Stage& stage) { return stage.root == node_.operand(operand).node; });
    return found < nest_.stages.size() ? std::optional(found) : std::nullopt;
  }

  int64_t count_tiles(int64_t rows, int64_t panels) const {
    return gemm_.batch * ceil_divide(gemm_.rows, rows) * ceil_divide(gemm_.panels, panels);
  }

  // Each tile reads, or packs, its rows of one operand and its columns of the other.
  double cycles_with(int64_t rows, int64_t panels) const {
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
                          static_cast<double>(count_tiles(rows, panels) * gemm_.blocks) * kTileCycles;
    // What does not stay in L2 beside the block of the right operand is fetched again for each block.
    const int64_t kept =
        rows * (panels * gemm_.panel + (pack_of(0) ? gemm_.depth : 0)) * byte_width(gemm_.unit.accumulator);
    const double spilled = std::max(0.0, 1 - static_cast<double>(target_.l2_bytes) / 2 / static_cast<double>(kept));
    const double elements = static_cast<double>(node_.type().size()) * static_cast<double>(gemm_.blocks);
    return (cycles + spilled * kFetch * elements) * (kept > kMostScratchBytes ? 2 : 1);
  }

  Block tile(int64_t columns, bool is_ragged) {
    const Index &batch = place_[1], panel = place_[0] * panels_, row = place_[2] * rows_;
    const Index rows = gemm_.rows % rows_ == 0 ? Index(rows_) : space_.clamp(Index(gemm_.rows) - row, rows_);
    Block inner;
    if (const std::optional<size_t> pack = pack_of(0)) {
      // At the bottom edge the pack shifts up to overlap the previous tile's rows, and so needs no ragged version.
      const Index first = space_.clamp(row, gemm_.rows - rows_);
      inner.emplace_back(Allocate{node_.operand(0), rows_ * gemm_.depth, multiplier_.lhs_offset(batch, first)});
      append(inner, packing(*pack, batch, first, rows_, false));
    }
    if (const std::optional<size_t> pack = pack_of(1)) {
      const int64_t panels = ceil_divide(columns, gemm_.panel);
      const Allocate block = {node_.operand(1), panels * gemm_.panel * gemm_.depth,
                              multiplier_.rhs_offset(batch, panel)};
      inner.emplace_back(Pack{block, packing(*pack, batch, panel, panels, is_ragged)});
    }
    append(inner, multiplier_.multiply(batch, row, rows, panel, columns));

    Block block;
    if (std::ranges::count(nest_.scratch, node_.result()) > 0) {
      // A pitch that is no multiple of a large power of two keeps the rows from mapping to the same cache set.
      const int64_t pitch = (ceil_divide(columns, gemm_.panel) | 1) * gemm_.panel;
      block.emplace_back(Allocate{node_.result(), rows_ * pitch, multiplier_.result_offset(batch, row, panel), pitch});
    }
    block.emplace_back(For{kDepth, gemm_.blocks, std::move(inner)});
    if (const size_t epilogue = product_ + 1; epilogue < nest_.stages.size()) {
      schedule(epilogue, {1, 1, columns}, is_ragged);
      const Point origin = {batch, row + space_.variable(kRows, rows_), panel * gemm_.panel};
      block.emplace_back(For{kRows, rows, {Compute{epilogue, origin, is_ragged}}});
    }
    return block;
  }

  // Packs `count` rows or panels from `first`, which are the third axis of either layout.
  Block packing(size_t pack, const Index& batch, const Index& first, int64_t count, bool is_ragged) {
    const TiledStage& stage = nest_.stages[pack];
    Dims extents = stage.dims;
    extents[0] = extents[1] = 1;
    extents[2] = count;
    Point origin(extents.size());
    origin[0] = batch;
    origin[1] = multiplier_.block();
    origin[2] = first;

    // Where the source has a row for each term, a block is a short piece of each of many rows. The hardware prefetcher
    // does not predict the next piece, so the pack goes term by term and prefetches it.
    Block block;
    for (const auto& [source, offset] : stage.reads) {
      const bool has_rows = extents.size() == 6 && offset.stride(4) == 1 && step_of(offset, 3, space_) >= gemm_.columns;
      if (!has_rows || source.type().bytes() <= target_.l2_bytes / 2 || is_gathered(stage, offset)) continue;
      origin[3] = space_.variable(kRows, extents[3]);
      for (int64_t i = 0; i < gemm_.unit.group; ++i) {
        const Point ahead = {batch, origin[1], first, origin[3] + kRowsAhead, 0, i};
        block.emplace_back(Prefetch{pack, source, offset_at(offset, ahead, space_), count * gemm_.panel});
      }
    }
    const int64_t trips = block.empty() ? 1 : std::exchange(extents[3], 1);
    schedule(pack, extents, is_ragged);
    block.emplace_back(Compute{pack, origin, is_ragged});

    // Only the last block is padded with terms that are zero.
    const auto tests_block = [](const Read& read) {
      return std::ranges::any_of(read.offset.terms(), [](const Term& term) {
        return term.atom->kind == Atom::Kind::Clamp && (term.atom->variables & variable_bit(1)) != 0;
      });
    };
    return with_ragged_end(kDepth, gemm_.blocks, std::ranges::any_of(stage.reads, tests_block),
                           [&](bool) { return Block{For{kRows, trips, block}}; });
  }

  void schedule(size_t number, const Dims& extents, bool is_ragged) {
    TiledStage& stage = nest_.stages[number];
    TileSchedule& tile = is_ragged ? stage.ragged : stage.full;
    tile = {extents, choose_schedule(stage, extents, price_, target_, space_)};
  }

  Nest& nest_;
  double price_;
  const Target& target_;
  IndexSpace& space_;
  size_t product_;  // The index of the GEMM's stage. The packs come before it, and the epilogue after.
  const Node& node_;
  Gemm gemm_;
  Multiplier multiplier_;
  int64_t rows_ = 0, panels_ = 0;  // The size of a tile.
  Point place_;                    // The tile's position along the columns, the batch and the rows.
};

}  // namespace

double multiply_cycles(const Gemm& gemm, int64_t rows, const Target& target) {
  return static_cast<double>(rows * round_up(gemm.columns, gemm.unit.columns(target))) *
         static_cast<double>(gemm.terms) / gemm.unit.products_per_cycle(target);
}

void tile_gemm(Nest& nest, double price, const Target& target, IndexSpace& space) {
  GemmTiler tiler(nest, price, target, space);
  tiler.write(tiler.choose_tile());
}

std::vector<Nest> other_gemm_tilings(const Nest& nest, const Target& target, IndexSpace& space) {
  std::vector<Nest> tilings = {nest};
  // Each pair scales the rows and panels of the cost model's tile, in halves: {2, 2} would be that tile.
  for (const auto& [rows, panels] : {std::pair(1, 2), {2, 1}, {4, 2}, {2, 4}, {4, 1}, {1, 4}, {1, 1}}) {
    Nest other = nest;
    GemmTiler tiler(other, /*price=*/0, target, space);
    const GemmTile chosen = tiler.choose_tile();
    tiler.write({chosen.rows * rows / 2, chosen.panels * panels / 2});
    const auto is_same = [&](const Nest& known) { return known.cycles == other.cycles; };
    if (std::ranges::none_of(tilings, is_same)) tilings.push_back(std::move(other));
  }
  return tilings;
}

Schedule gemm_schedule(const Stage& stage, const Dims& extents, const Target& target) {
  const Gemm gemm(*stage.root);
  const Loop rows = {.extent = extents[1], .unroll = register_rows(gemm, target)};
  const Loop columns = {.extent = extents[2], .unroll = most_panels(gemm, target) * gemm.panel};
  return {.points = {{{extents[0]}, rows, columns}, {0, 2, 1}},
          .cycles = multiply_cycles(gemm, extents[0] * extents[1], target)};
}

Block multiply_rows(const Nest& nest, size_t stage, const Point& origin, const Dims& extents, const Target& target,
                    IndexSpace& space) {
  const Gemm gemm(*nest.stages[stage].root);
  const Multiplier multiplier(nest, stage, target, space);
  const int64_t count = ceil_divide(gemm.panels, most_panels(gemm, target)), panels = ceil_divide(gemm.panels, count);
  const int64_t columns = std::min(panels * gemm.panel, gemm.columns), trips = ceil_divide(gemm.columns, columns);
  const Index batch = origin[0] + space.variable(kBatch, extents[0]), panel = space.variable(kColumns, trips) * panels;
  Block across = with_ragged_end(kColumns, trips, gemm.columns % columns != 0, [&](bool is_last) {
    return multiplier.multiply(batch, origin[1], extents[1], panel, is_last ? gemm.columns % columns : columns);
  });
  return {For{kBatch, extents[0], {For{kDepth, gemm.blocks, {For{kColumns, trips, std::move(across)}}}}}};
}

}  // namespace rabbet::plan
