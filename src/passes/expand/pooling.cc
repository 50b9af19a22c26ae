#include "passes/expand/pooling.h"

#include <algorithm>

#include "ir/term.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

constexpr int64_t kMaxTile = 32;

Dims tile_of(const Node& node) {
  Dims sizes;
  for (const WindowAxis& axis : node.attrs<Window>()) sizes.push_back(axis.size);
  return sizes;
}

// The row-major position within each tile of the element that is selected there. The tiles end at `limits`.
Term selected_positions(Builder& builder, const Node& node, const Dims& tile, const Dims& limits) {
  const Dims& dims = node.operand(1).dims();
  const GraphPtr keeps_first = vectorized(*node.regions[0], dims);
  Dims offset(tile.size(), 0);
  Value best = builder.slice(node.operand(0), offset, limits, tile);
  Term chosen(builder, builder.splat(Type{ElementType::S32, dims}, 0));
  for (int position = 1; advance(offset, tile); ++position) {
    const Value candidate = builder.slice(node.operand(0), offset, limits, tile);
    const Term keeps(builder, builder.splice(*keeps_first, {best, candidate})[0]);
    best = builder.select(keeps, best, candidate);
    chosen = keeps.select(chosen, chosen.filled(position));
  }
  return chosen;
}

}  // namespace

bool scatters_to_tiles(const Node& node) {
  if (node.op != Op::SelectAndScatter || node.operand(1).type().size() == 0) return false;
  const auto is_tiled = [](const WindowAxis& axis) {
    return axis == WindowAxis{.size = axis.size, .stride = axis.size};
  };
  const auto is_elementwise = [](const GraphPtr& region) { return vectorized(*region, {}) != nullptr; };
  return std::ranges::all_of(node.attrs<Window>(), is_tiled) && product(tile_of(node)) <= kMaxTile &&
         std::ranges::all_of(node.regions, is_elementwise);
}

Value expand_scatter_to_tiles(Builder& builder, const Node& node) {
  const Value source = node.operand(1), initial = node.operand(2);
  const Dims tile = tile_of(node);
  // In `split`, an axis across the tiles is followed by one within them, unless that has size 1.
  Dims covered, rest, split, across;
  for (size_t axis = 0; axis < tile.size(); ++axis) {
    covered.push_back(source.dims()[axis] * tile[axis]);
    rest.push_back(node.type().dims[axis] - covered.back());
    across.push_back(std::ssize(split));
    split.push_back(source.dims()[axis]);
    if (tile[axis] > 1) split.push_back(tile[axis]);
  }
  Term positions(builder, builder.splat(Type{ElementType::S32, split}, 0));
  for (int64_t axis : other_axes(std::ssize(split), across)) {
    positions = positions * static_cast<double>(split[axis]) + positions.with(builder.iota(positions.type(), axis));
  }
  const Term is_selected =
      selected_positions(builder, node, tile, covered).broadcast(split, across).is(Comparison::Eq, positions);
  const GraphPtr combine = vectorized(*node.regions[1], source.dims());
  const Term combined(builder, builder.splice(*combine, {builder.broadcast(initial, source.dims()), source})[0]);
  const Term tiles = is_selected.select(combined.broadcast(split, across), Term(builder, initial).broadcast(split));
  const Dims none(tile.size(), 0);
  return builder.pad(tiles.reshaped(covered), initial, {none, rest, none});
}

}  // namespace rabbet::passes
