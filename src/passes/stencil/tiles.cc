// Temporal tiling, with overlapped tiles. A stencil on an array that is larger than the cache reads and writes all of
// it from memory at each trip. This runs several trips on one tile before it goes on to the next:
//
//   while the loop goes on:
//     parallel for each tile:
//       window = the tile's rows, and a halo on each side
//       for up to K trips: window = step(window)       // Each trip spoils `reach` more rows of each halo.
//       keep the tile's rows
//
// The halos are computed twice, by the same ops, so the bits are the same. The first and the last tile have the array's
// own ends as the ends of their windows, with a seam between, so boundaries may be fixed, periodic or both (band.h).

#include <algorithm>

#include "base/arithmetic.h"
#include "ir/cost.h"
#include "ir/term.h"
#include "passes/batch/for_all.h"
#include "passes/excerpt.h"
#include "passes/rewriting.h"
#include "passes/stencil/band.h"

namespace rabbet::passes {
namespace {

// In sizes of a core's own cache: the least state that is worth tiling, and the most that a window may take.
constexpr int64_t kLeastStateCaches = 16, kMostWindowCaches = 4;
// Fewer trips would not repay copying a window in and out.
constexpr int64_t kFewestTrips = 4, kMostTrips = 16;
// A tile has at least this many halos' worth of rows, so that little is computed twice.
constexpr int64_t kHalosInTile = 6;
constexpr int64_t kFewestRows = 64;

struct Tiling {
  int64_t rows = 0, tile = 0, halo = 0, trips = 0;
};

std::optional<Tiling> choose_tiling(const Band& band, int64_t row_bytes, int64_t all_trips, const Core& core) {
  for (int64_t most = kMostTrips; most >= kFewestTrips && all_trips >= kFewestTrips; --most) {
    const int64_t trips = ceil_divide(all_trips, ceil_divide(all_trips, most));
    const int64_t halo = trips * band.reach + 2 * band.margin;
    const int64_t least = std::max(kHalosInTile * halo, core.cache_bytes / 4 / row_bytes);
    // A tile size that divides the rows saves a copy. Otherwise the last tile but one must leave room for its halo.
    int64_t tile = largest_divisor(band.rows, least * 3 / 2);
    if (4 * tile < 3 * least) tile = least;
    while (band.rows % tile != 0 && band.rows % tile < halo) ++tile;
    if ((tile + 2 * halo) * row_bytes <= kMostWindowCaches * core.cache_bytes && 3 * tile <= band.rows)
      return Tiling{band.rows, tile, halo, trips};
  }
  return std::nullopt;
}

// The rows of one tile's window, as three runs: a halo, the middle and a halo.
class TileWindow {
 public:
  // `start` is the tile's first row, or beyond that for the last tile if it overlaps the one before.
  TileWindow(Term start, const Tiling& tiling) : tiling_(tiling) {
    const auto [rows, tile, halo, trips] = tiling;
    const auto at_most = [](Term x, int64_t limit) {
      return x.apply(Op::Minimum, x.filled(static_cast<double>(limit)));
    };
    const Term first = at_most(start, rows - tile);
    middle_ = at_most(first.apply(Op::Maximum, first.filled(static_cast<double>(halo))), rows - tile - halo);
    is_first_ = first.is(Comparison::Eq, 0);
    is_last_ = first.is(Comparison::Eq, static_cast<double>(rows - tile));
    kept_ = first - middle_ + static_cast<double>(halo);
  }

  Value of(Value x, int64_t axis) const {
    const int64_t length = x.dims()[axis], middle = tiling_.tile + length - tiling_.rows;
    const auto halo = static_cast<double>(tiling_.halo);
    const Term above = is_last_.select(middle_.filled(0), middle_ - halo);
    const Term below =
        is_first_.select(middle_.filled(static_cast<double>(length) - halo), middle_ + static_cast<double>(middle));
    return middle_.builder().concatenate(
        {run(x, axis, above, tiling_.halo), run(x, axis, middle_, middle), run(x, axis, below, tiling_.halo)}, axis);
  }

  Value tile_of(Value window, int64_t axis) const { return run(window, axis, kept_, tiling_.tile); }

 private:
  static Value run(Value x, int64_t axis, Term start, int64_t count) {
    Values starts(x.type().rank(), start.filled(0));
    starts[axis] = start;
    return start.builder().dynamic_slice(x, starts, replaced(x.dims(), axis, count));
  }

  Tiling tiling_;
  Term middle_, is_first_, is_last_, kept_;
};

class Tiler {
 public:
  Tiler(const Node& loop, const Dims& axes, const Band& band, const Tiling& tiling)
      : loop_(loop), body_(*loop.regions[1]), axes_(axes), band_(band), tiling_(tiling) {
    for (int64_t i = 0; i < std::ssize(axes); ++i) {
      if (!passes_through(body_, i)) changing_.push_back(i);
    }
  }

  Values build(Builder& builder, const Values& initial) const {
    Builder body(body_.name);
    Values carries;
    for (const Value operand : initial) carries.push_back(body.parameter(operand.type()));
    const Values next = for_all_slices(
        body, {tiling_.rows, tiling_.tile}, carries, Dims(carries.size(), kWhole), pick(axes_, changing_),
        [&](Builder& tile, Value start, const Values& whole) { return run_tile(tile, start, whole); });
    for (size_t i = 0; i < next.size(); ++i) carries[changing_[i]] = next[i];
    return builder.copy(loop_, initial, {loop_.regions[0], body.finish(carries)}).results();
  }

 private:
  // The short carries, such as the counter, are worked out by every tile.
  Values run_tile(Builder& builder, Value start, Values carries) const {
    const TileWindow window({builder, start}, tiling_);
    for (size_t i = 0; i < carries.size(); ++i) {
      if (axes_[i] != kWhole) carries[i] = window.of(carries[i], axes_[i]);
    }
    const GraphPtr goes_on = condition_on(types_of(carries));
    carries.push_back(start);
    const auto step = [&](Builder& trip, Value /*counter*/, Values state) {
      const TileWindow inner({trip, state.back()}, tiling_);
      const int64_t cut = tiling_.rows - tiling_.tile - 2 * tiling_.halo;
      Values next = build_shorter(trip, body_, band_, cut, {state.begin(), state.end() - 1},
                                  [&](Value x, int64_t axis) { return inner.of(x, axis); });
      next.push_back(state.back());
      return next;
    };
    carries = counted_loop(builder, tiling_.trips, carries, step, goes_on.get());
    Values results;
    for (const int64_t i : changing_)
      results.push_back(axes_[i] == kWhole ? carries[i] : window.tile_of(carries[i], axes_[i]));
    return results;
  }

  // The loop's condition, which reads no long carry, for carries of other `types`.
  GraphPtr condition_on(const std::vector<Type>& types) const {
    const Graph& condition = *loop_.regions[0];
    Builder builder(condition.name);
    Values parameters;
    for (const Type& type : types) parameters.push_back(builder.parameter(type));
    return builder.finish(builder.splice(condition, parameters));
  }

  const Node& loop_;
  const Graph& body_;
  const Dims& axes_;
  const Band& band_;
  const Tiling& tiling_;
  Dims changing_;
};

std::optional<Values> tile_loop(Builder& builder, const Node& loop, const Values& initial, const Core& core) {
  const Graph &condition = *loop.regions[0], &body = *loop.regions[1];
  const std::vector<int> tested = count_uses(condition);
  Dims axes(loop.types.size(), kWhole);
  int64_t rows = 0, bytes = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Type& type = loop.types[i];
    if (passes_through(body, i) || is_tiny(type)) continue;
    axes[i] = std::ranges::find_if(type.dims, [](int64_t size) { return size >= kFewestRows; }) - type.dims.begin();
    if (axes[i] == type.rank() || tested[condition.parameters[i].id()] > 0) return std::nullopt;
    if (rows != 0 && rows != type.dims[axes[i]]) return std::nullopt;
    rows = type.dims[axes[i]];
    bytes += type.bytes();
  }
  const std::optional<Band> band =
      bytes >= kLeastStateCaches * core.cache_bytes ? find_band(body, axes, rows) : std::nullopt;
  const std::optional<Tiling> tiling =
      band ? choose_tiling(*band, bytes / rows, trip_count(loop).value_or(kMostTrips * kMostTrips), core)
           : std::nullopt;
  return tiling ? std::optional(Tiler(loop, axes, *band, *tiling).build(builder, initial)) : std::nullopt;
}

// Whether the update covers most of its array, at a fixed place, and is made from other places of that array.
bool replaces_interior(const Node& update, const Surroundings& around) {
  const Value array = update.operand(0), block = update.operand(1);
  Dims starts;
  for (int64_t axis = 0; axis < array.type().rank(); ++axis) {
    const Literal* start = splat_of(update.operand(2 + axis));
    if (!start || start->integer(0) < 0 || start->integer(0) > array.dims()[axis] - block.dims()[axis]) return false;
    starts.push_back(start->integer(0));
  }
  bool reads_elsewhere = false;
  exclusive_cone({block}, around.uses, [&](const Node& node) {
    reads_elsewhere |= node.op == Op::Slice && node.operand(0) == array && node.attrs<SliceAttrs>().starts != starts;
    return has(node.op, kElementwise | kRearranges);
  });
  return reads_elsewhere;
}

// Rebuilds an update out of place: the rest of the array is concatenated round the block, one axis at a time.
Value framed(Builder& builder, const Values& operands) {
  const Value array = operands[0];
  Value block = operands[1];
  Dims starts, limits;
  for (int64_t axis = 0; axis < array.type().rank(); ++axis) {
    starts.push_back(splat_of(operands[2 + axis])->integer(0));
    limits.push_back(starts.back() + block.dims()[axis]);
  }
  for (int64_t axis = array.type().rank(); axis-- > 0;) {
    const int64_t start = std::exchange(starts[axis], 0), limit = std::exchange(limits[axis], array.dims()[axis]);
    Values parts = {block};
    if (start > 0) parts.insert(parts.begin(), builder.slice(array, starts, replaced(limits, axis, start)));
    if (limit < limits[axis]) parts.push_back(builder.slice(array, replaced(starts, axis, limit), limits));
    block = builder.concatenate(std::move(parts), axis);
  }
  return block;
}

}  // namespace

GraphPtr tile_stencils(const GraphPtr& graph, const Core& core) {
  // In place, u[1:-1] = f(u[:-2], u[2:]) would need a copy of u first. As a new array it needs none.
  const auto is_large_update = [](const Node& node) {
    return node.op == Op::DynamicUpdateSlice && !is_tiny(node.type()) &&
           2 * node.operand(1).type().size() > node.type().size();
  };
  const GraphPtr out_of_place =
      expand_outermost(graph, is_large_update, [](Builder& builder, const Node& node, const Surroundings& around) {
        return replaces_interior(node, around)
                   ? std::optional(Values{framed(builder, looked_up(around.table, node.operands))})
                   : std::nullopt;
      });
  const auto is_large_loop = [&](const Node& node) {
    return node.op == Op::While && !node.has_effects() &&
           std::ranges::any_of(node.types, [&](const Type& type) { return type.bytes() >= core.cache_bytes; });
  };
  return expand_outermost(out_of_place, is_large_loop,
                          [&](Builder& builder, const Node& loop, const Surroundings& around) {
                            return tile_loop(builder, loop, looked_up(around.table, loop.operands), core);
                          });
}

}  // namespace rabbet::passes
