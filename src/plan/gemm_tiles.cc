// Writes a GEMM's tree of loops, for the tile sizes that gemm_sizes.h chooses. gemm.h shows such a tree.

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/arithmetic.h"
#include "plan/gemm_sizes.h"

namespace rabbet::plan {
namespace {

// How many rows ahead a pack prefetches its source. From 4 to 8 were about as fast.
constexpr int64_t kRowsAhead = 6;

// The counters of the loops.
enum Counter : int64_t { kTile, kBatch, kDepth, kColumns, kRows };
static_assert(kRows < Grid::first_variable(0));

void append(Block& block, Block more) { std::ranges::move(more, std::back_inserter(block)); }

// `body`, with a second version for the last value of `variable` if that one is ragged.
Block with_ragged_end(int64_t variable, int64_t count, bool is_ragged, FunctionRef<Block(bool is_last)> body) {
  if (!is_ragged || count == 1) return body(false);
  return {If{variable, count - 1, body(false), body(true)}};
}

// Whole panels from the one numbered `first`, and then perhaps the first columns of another.
struct Columns {
  Index first, panels;
  int64_t rest = 0;
};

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
  Block multiply(const Index& batch, const Index& first_row, const Index& rows, const Columns& columns) const {
    const int64_t count = ceil_divide(rows.range().high, height_);
    const int64_t height = round_up(ceil_divide(rows.range().high, count), gemm_.unit.rows);
    const int64_t lower = count * height - rows.range().high;
    const Index next = next_block_offset(batch, columns.first, columns.panels + (columns.rest > 0 ? 1 : 0));
    const auto sweep = [&](const Index& first, const Index& extent, int64_t tall, int64_t earlier_trips) {
      const Index trips = space_.quotient(extent + (tall - 1), tall);
      const Index row = space_.variable(kRows, trips.range().high) * tall;
      const Index last_row = space_.clamp(extent - row - 1, tall - 1);
      For loop = {kRows, trips, across(batch, first + row, tall, last_row, columns)};
      // Each trip prefetches an equal share of the right operand's next block.
      Multiply& call = std::get<Multiply>(loop.body.front());
      call.rhs_ahead = next;
      call.share = space_.variable(kRows, trips.range().high) + earlier_trips;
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
  Index next_block_offset(const Index& batch, const Index& panel, const Index& panels) const {
    const Index wraps = space_.quotient(block() + 1, gemm_.blocks);
    // This is wraps * panels, but indices have no products.
    const int64_t most = panels.range().high;
    const Index skipped = space_.clamp(panels + (wraps - 1) * most, most);
    return rhs_offset(batch, panel + skipped) +
           (Index(1) - wraps * gemm_.blocks) * (gemm_.panels * gemm_.depth * gemm_.panel);
  }

  // The microkernel calls for one row of register tiles: the whole panels, and then any partial one at the right edge.
  Block across(const Index& batch, const Index& row, int64_t rows, const Index& last_row,
               const Columns& columns) const {
    const int64_t group = gemm_.unit.group;
    const Index depth = space_.clamp(Index(gemm_.terms / group) - block() * (gemm_.depth / group), gemm_.depth / group);
    std::vector<Index> lhs;
    for (int64_t i = 0; i < (gemm_.unit.has_tiles() ? 1 : rows); ++i)
      lhs.push_back(lhs_offset(batch, row + space_.clamp(last_row, i)));
    const auto call = [&](const Index& first, int64_t width, const Index& panels) {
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
    if (columns.panels != 0) calls.emplace_back(call(columns.first, gemm_.panel, columns.panels));
    if (columns.rest > 0) calls.emplace_back(call(columns.first + columns.panels, columns.rest, 1));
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

class GemmTiler {
 public:
  GemmTiler(Nest& nest, double price, const Target& target, IndexSpace& space)
      : nest_(nest),
        price_(price),
        target_(target),
        space_(space),
        sizes_(nest, target),
        product_(sizes_.product()),
        node_(*nest.stages[product_].root),
        gemm_(node_),
        multiplier_(nest, product_, target, space) {}

  void write(GemmTile size) {
    size = {std::clamp<int64_t>(size.rows, 1, gemm_.rows), std::clamp<int64_t>(size.panels, 1, gemm_.panels)};
    std::tie(cell_, nest_.grid) = sizes_.refine(size);
    nest_.cycles = sizes_.cycles_with(size);
    const Dims cells = {ceil_divide(gemm_.panels, cell_.panels), gemm_.batch, ceil_divide(gemm_.rows, cell_.rows)};
    const int64_t columns = std::min(cell_.panels * gemm_.panel, gemm_.columns), rest = gemm_.columns % columns;
    Cells across;
    Cells* const axes[] = {&across, &batch_, &down_};
    If edge;
    if (const std::optional<Grid>& grid = nest_.grid) {
      nest_.tiles = grid->count_tiles(grid->sizes.front());
      for (int axis = 0; axis < Grid::kAxes; ++axis) *axes[axis] = grid->cells_of_tile(axis, space_);
      edge = {Grid::first_variable(0), cells[0] - 1};
    } else {
      nest_.tiles = product(cells);
      const Point place = unflatten(space_, space_.variable(kTile, nest_.tiles), cells);
      for (int axis = 0; axis < Grid::kAxes; ++axis) *axes[axis] = {place[axis], 1, cells[axis]};
      edge = {kTile, nest_.tiles - cells[1] * cells[2]};
    }
    nest_.is_parallel = nest_.tiles > 1 && nest_.cycles >= kParallelCycles;
    nest_.body = tile(across, columns, false);
    if (rest == 0) return;
    edge.below = std::move(nest_.body);
    edge.rest = tile({across.first}, rest, true);
    nest_.body = {std::move(edge)};
  }

 private:
  // The last cell may overhang the bottom edge.
  Index rows_of_tile() const {
    const Index whole_cells = down_.count * cell_.rows;
    const int64_t overhang = down_.total * cell_.rows - gemm_.rows;
    const Index excess = space_.clamp(down_.first * cell_.rows + whole_cells - gemm_.rows, overhang);
    return (whole_cells - excess).within({cell_.rows - overhang, std::min(whole_cells.range().high, gemm_.rows)});
  }

  // A tile whose cells each have `width` columns. Only a lone cell may end in a partial panel.
  Block tile(const Cells& across, int64_t width, bool is_ragged) {
    const Index panel = across.first * cell_.panels, row = down_.first * cell_.rows, rows = rows_of_tile();
    const Index cell_panel = across.each(kColumns, space_) * cell_.panels;
    const int64_t cell_panels = ceil_divide(width, gemm_.panel), most_panels = across.count.range().high * cell_panels;
    const int64_t most_rows = rows.range().high;
    const Index& batch = batch_.first;
    Block inner;
    if (const std::optional<size_t> pack = sizes_.pack_of(0)) {
      // At the bottom edge the pack shifts up to overlap the previous cell's rows, and so needs no ragged version.
      const auto shifted = [&](const Index& first) { return space_.clamp(first, gemm_.rows - cell_.rows); };
      inner.emplace_back(Allocate{node_.operand(0), down_.count.range().high * cell_.rows * gemm_.depth,
                                  multiplier_.lhs_offset(batch, shifted(row))});
      append(inner, packing(*pack, down_, shifted(down_.each(kColumns, space_) * cell_.rows), cell_.rows, false));
    }
    if (const std::optional<size_t> pack = sizes_.pack_of(1)) {
      const Allocate block = {node_.operand(1), most_panels * gemm_.panel * gemm_.depth,
                              multiplier_.rhs_offset(batch, panel)};
      inner.emplace_back(Pack{block, packing(*pack, across, cell_panel, cell_panels, is_ragged)});
    }
    append(inner,
           multiplier_.multiply(batch, row, rows, {panel, across.count * (width / gemm_.panel), width % gemm_.panel}));

    Block block;
    if (std::ranges::count(nest_.scratch, node_.result()) > 0) {
      // A pitch that is no multiple of a large power of two keeps the rows from mapping to the same cache set.
      const int64_t pitch = (most_panels | 1) * gemm_.panel;
      block.emplace_back(
          Allocate{node_.result(), most_rows * pitch, multiplier_.result_offset(batch, row, panel), pitch});
    }
    block.emplace_back(For{kDepth, gemm_.blocks, std::move(inner)});
    if (const size_t epilogue = product_ + 1; epilogue < nest_.stages.size()) {
      schedule(epilogue, {1, 1, width}, is_ragged);
      const Point origin = {batch, row + space_.variable(kRows, most_rows), cell_panel * gemm_.panel};
      block.emplace_back(For{kRows, rows, {across.loop(kColumns, {Compute{epilogue, origin, is_ragged}})}});
    }
    return block;
  }

  // For each of `cells`, packs `count` rows or panels from `first`, which are the third axis of either layout.
  Block packing(size_t pack, const Cells& cells, const Index& first, int64_t count, bool is_ragged) {
    const Index& batch = batch_.first;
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
                           [&](bool) { return Block{For{kRows, trips, {cells.loop(kColumns, block)}}}; });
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
  GemmSizes sizes_;
  size_t product_;  // The index of the GEMM's stage. The packs come before it, and the epilogue after.
  const Node& node_;
  Gemm gemm_;
  Multiplier multiplier_;
  GemmTile cell_;       // Without a grid, a tile is one cell.
  Cells batch_, down_;  // The tile's cells along the batch and the rows.
};

}  // namespace

double multiply_cycles(const Gemm& gemm, int64_t rows, const Target& target) {
  return static_cast<double>(rows * round_up(gemm.columns, gemm.unit.columns(target))) *
         static_cast<double>(gemm.terms) / gemm.unit.products_per_cycle(target);
}

void tile_gemm(Nest& nest, double price, const Target& target, IndexSpace& space) {
  GemmTiler(nest, price, target, space).write(GemmSizes(nest, target).choose_tile());
}

std::vector<Nest> other_gemm_tilings(const Nest& nest, const Target& target, IndexSpace& space) {
  std::vector<Nest> tilings = {nest};
  const GemmTile chosen = GemmSizes(nest, target).choose_tile();
  // Each pair scales the rows and panels of the cost model's tile, in halves: {2, 2} would be that tile.
  for (const auto& [rows, panels] : {std::pair(1, 2), {2, 1}, {4, 2}, {2, 4}, {4, 1}, {1, 4}, {1, 1}}) {
    Nest other = nest;
    GemmTiler tiler(other, /*price=*/0, target, space);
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

Block multiply_rows(const Nest& nest, size_t stage, const Point& origin, int64_t matrices, const Index& rows,
                    const Target& target, IndexSpace& space) {
  const Gemm gemm(*nest.stages[stage].root);
  const Multiplier multiplier(nest, stage, target, space);
  const int64_t count = ceil_divide(gemm.panels, most_panels(gemm, target)), panels = ceil_divide(gemm.panels, count);
  const int64_t columns = std::min(panels * gemm.panel, gemm.columns), trips = ceil_divide(gemm.columns, columns);
  const Index batch = origin[0] + space.variable(kBatch, matrices), panel = space.variable(kColumns, trips) * panels;
  Block across = with_ragged_end(kColumns, trips, gemm.columns % columns != 0, [&](bool is_last) {
    const int64_t width = is_last ? gemm.columns % columns : columns;
    return multiplier.multiply(batch, origin[1], rows, {panel, width / gemm.panel, width % gemm.panel});
  });
  return {For{kBatch, matrices, {For{kDepth, gemm.blocks, {For{kColumns, trips, std::move(across)}}}}}};
}

}  // namespace rabbet::plan
