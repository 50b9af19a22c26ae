// Moves the batch to the last axis of every array. `vmap` puts it first, so the positions of 128 robots of 9 links are
// an f32[128,9,3], and a cross product or a stack along the last axis is all shuffles. In an f32[9,3,16] for a slice of
// 16 robots, each op is on whole vectors, and slices and concatenations only choose among those.

#include <algorithm>

#include "passes/batch/separation.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// The permutation that moves one array's batch axis to the end.
class Move {
 public:
  Move(int64_t rank, int64_t batch) : order_(other_axes(rank, Dims{batch})) {
    if (batch != kWhole) order_.push_back(batch);
    places_ = inverse_permutation(order_);
  }

  const Dims& order() const { return order_; }
  const Dims& places() const { return places_; }
  int64_t place_of(int64_t axis) const { return places_[axis]; }
  Dims places_of(const Dims& axes) const { return pick(places_, axes); }
  Dims sorted_places_of(const Dims& axes) const {
    Dims places = places_of(axes);
    std::ranges::sort(places);
    return places;
  }
  // Permutes a list that has an entry for each axis.
  Dims reordered(const Dims& entries) const { return pick(entries, order_); }

 private:
  Dims order_, places_;
};

ScatterAttrs moved_scatter(ScatterAttrs attrs, const Move& array, const Move& indices, const Move& updates) {
  IndexingAxes& axes = attrs.axes;
  axes.window = updates.sorted_places_of(axes.window);
  axes.collapsed = array.sorted_places_of(axes.collapsed);
  axes.indexed = array.places_of(axes.indexed);
  if (axes.index_vector < std::ssize(indices.order())) axes.index_vector = indices.place_of(axes.index_vector);
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for (size_t i = 0; i < axes.operand_batching.size(); ++i)
    pairs.emplace_back(array.place_of(axes.operand_batching[i]), indices.place_of(axes.indices_batching[i]));
  std::ranges::sort(pairs);
  for (size_t i = 0; i < pairs.size(); ++i) std::tie(axes.operand_batching[i], axes.indices_batching[i]) = pairs[i];
  attrs.sorted = false;
  return attrs;
}

// Rewrites the node's attributes for the permuted axes. Returns false if there is no rule for its op.
bool move_attributes(Node& node, const std::vector<Move>& moves) {
  const Move &first = moves.front(), &result = moves.back();
  switch (node.op) {
    case Op::Reshape: break;
    case Op::Broadcast:
      node.attributes = AxesAttrs{result.places_of(first.reordered(node.attrs<AxesAttrs>().axes))};
      break;
    case Op::Transpose:
      node.attributes = AxesAttrs{first.places_of(result.reordered(node.attrs<AxesAttrs>().axes))};
      break;
    case Op::Reverse:
    case Op::Reduce: node.attributes = AxesAttrs{first.sorted_places_of(node.attrs<AxesAttrs>().axes)}; break;
    case Op::Concatenate: node.attributes = AxisAttrs{first.place_of(node.attrs<AxisAttrs>().axis)}; break;
    case Op::Scan: {
      const auto [axis, reverse] = node.attrs<ScanAttrs>();
      node.attributes = ScanAttrs{first.place_of(axis), reverse};
      break;
    }
    case Op::Slice: {
      const auto [starts, limits, strides] = node.attrs<SliceAttrs>();
      node.attributes = SliceAttrs{first.reordered(starts), first.reordered(limits), first.reordered(strides)};
      break;
    }
    case Op::Pad: {
      const auto [low, high, interior] = node.attrs<PadAttrs>();
      node.attributes = PadAttrs{first.reordered(low), first.reordered(high), first.reordered(interior)};
      break;
    }
    case Op::DynamicSlice:
    case Op::DynamicUpdateSlice: {
      const auto starts = node.operands.end() - std::ssize(first.order());
      const Values old(starts, node.operands.end());
      std::ranges::transform(first.order(), starts, [&](int64_t axis) { return old[axis]; });
      break;
    }
    case Op::Scatter: {
      const size_t count = node.types.size();
      node.attributes = moved_scatter(node.attrs<ScatterAttrs>(), first, moves[count], moves[count + 1]);
      break;
    }
    default: return has(node.op, kElementwise);
  }
  return true;
}

}  // namespace

Value batch_to_last(Builder& builder, Value x, int64_t axis) {
  return builder.transpose(x, Move(x.type().rank(), axis).order());
}

Value batch_from_last(Builder& builder, Value x, int64_t axis) {
  return builder.transpose(x, Move(x.type().rank(), axis).places());
}

Values with_batch_last(Builder& builder, const Node& node, const Separation::Use& use, Values operands,
                       std::vector<Type> types) {
  std::vector<Move> moves;
  for (const Value operand : operands) moves.emplace_back(operand.type().rank(), use.axes[moves.size()]);
  Node moved = respecified(node, operands, node.regions);
  for (size_t i = 0; i < types.size(); ++i) {
    moves.emplace_back(types[i].rank(), use.axes[moves.size()]);
    moved.types[i].dims = moves.back().reordered(types[i].dims);
  }
  if (move_attributes(moved, moves)) return builder.add(shrunk(moved, moved.operands, moved.types)).results();

  // Products and gathers read through these transposes, and are computed in the layout of what reads them.
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = batch_from_last(builder, operands[i], use.axes[i]);
  Values results = builder.add(shrunk(node, std::move(operands), std::move(types))).results();
  for (Value& result : results) result = batch_to_last(builder, result, use.result_axis(node, result.index));
  return results;
}

}  // namespace rabbet::passes
