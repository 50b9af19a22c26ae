#include <utility>

#include "ir/infer/checks.h"

namespace rabbet::infer {
namespace {

// Gather and scatter have the same constraints on their axes, under different names and labels.
struct AxisNames {
  std::string_view window, collapsed, operand_batching, indices_batching, indexed;
  std::string_view rank, index_vector, indexed_count, window_sorted, window_range, dropped_unique, collapsed_sorted,
      collapsed_range, batching_sorted, batching_range, indices_unique, indices_range, indices_apart, batching_count,
      batching_sizes, indexed_unique, indexed_range;
};

// clang-format off
constexpr AxisNames kGather = {
    "offset_dims", "collapsed_slice_dims", "operand_batching_dims", "start_indices_batching_dims", "start_index_map",
    "C1", "C2", "C3", "C4", "C5", "C6", "C7", "C8", "C10", "C11", "C13", "C14", "C15", "C16", "C17", "C18", "C19"};
constexpr AxisNames kScatter = {
    "update_window_dims", "inserted_window_dims", "input_batching_dims", "scatter_indices_batching_dims",
    "scatter_dims_to_operand_dims",
    "C2", "C22", "C19", "C7", "C8", "C9", "C10", "C11", "C12", "C13", "C14", "C15", "C16", "C17", "C18", "C20", "C21"};
// clang-format on

void check_batching(const Node& node, const AxisNames& words, const IndexingAxes& axes, const Type& operand,
                    const Type& indices) {
  require_ascending(node, words.batching_sorted, words.operand_batching, axes.operand_batching);
  require_axes(node, words.batching_range, words.operand_batching, axes.operand_batching, operand.rank());
  require_axes(node, words.indices_range, words.indices_batching, axes.indices_batching, indices.rank());
  require_unique(node, words.indices_unique, words.indices_batching, axes.indices_batching);
  require(!contains(axes.indices_batching, axes.index_vector), node, words.indices_apart,
          "{} must not hold index_vector_dim, {}", words.indices_batching, axes.index_vector);
  require_count(node, words.batching_count, words.indices_batching, axes.indices_batching.size(),
                std::ssize(axes.operand_batching));
  require(pick(operand.dims, axes.operand_batching) == pick(indices.dims, axes.indices_batching), node,
          words.batching_sizes, "batching axes must match in size, got axes {} of {} and axes {} of {}",
          List{axes.operand_batching}, operand, List{axes.indices_batching}, indices);
}

void check_axes(const Node& node, const AxisNames& words, const IndexingAxes& axes, const Type& operand,
                const Type& indices) {
  require_family(node, "the indices", indices, kInteger);
  require(std::cmp_equal(axes.window.size() + axes.collapsed.size() + axes.operand_batching.size(), operand.rank()),
          node, words.rank, "{} {}, {} {} and {} {} must together count the axes of {}", words.window,
          List{axes.window}, words.collapsed, List{axes.collapsed}, words.operand_batching, List{axes.operand_batching},
          operand);
  require_axis(node, words.index_vector, "index_vector_dim", axes.index_vector, indices.rank() + 1);
  const bool has_vector = axes.index_vector < indices.rank();
  require_count(node, words.indexed_count, words.indexed, axes.indexed.size(),
                has_vector ? indices.dims[axes.index_vector] : 1);
  require_ascending(node, words.window_sorted, words.window, axes.window);
  require_axes(node, words.window_range, words.window, axes.window,
               std::ssize(axes.window) + indices.rank() - (has_vector ? 1 : 0));
  require_unique(node, words.dropped_unique, "the collapsed and batching axes",
                 concatenated(axes.collapsed, axes.operand_batching));
  require_ascending(node, words.collapsed_sorted, words.collapsed, axes.collapsed);
  require_axes(node, words.collapsed_range, words.collapsed, axes.collapsed, operand.rank());
  check_batching(node, words, axes, operand, indices);
  require_axes(node, words.indexed_range, words.indexed, axes.indexed, operand.rank());
  require_unique(node, words.indexed_unique, "the indexed and batching axes",
                 concatenated(axes.indexed, axes.operand_batching));
}

// The shape that holds a window of `sizes`, one size for each of the operand's axes, for every index vector.
Dims windows_shape(const IndexingAxes& axes, const Dims& sizes, const Type& indices) {
  const Dims window = pick(sizes, other_axes(std::ssize(sizes), concatenated(axes.collapsed, axes.operand_batching)));
  Dims dims = pick(indices.dims, other_axes(indices.rank(), {&axes.index_vector, 1}));
  for (size_t i = 0; i < window.size(); ++i) dims.insert(dims.begin() + axes.window[i], window[i]);
  return dims;
}

}  // namespace

Types gather(const Node& node) {
  const Type& operand = node.operand(0).type();
  const Type& indices = node.operand(1).type();
  const IndexingAxes& axes = node.attrs<GatherAttrs>().axes;
  const Dims& sizes = node.attrs<GatherAttrs>().slice_sizes;
  check_axes(node, kGather, axes, operand, indices);
  require_count(node, "C20", "slice_sizes", sizes.size(), operand.rank());
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    require(0 <= sizes[axis] && sizes[axis] <= operand.dims[axis], node, "C21", "slices of {} do not fit in {}",
            List{sizes}, operand);
    if (sizes[axis] <= 1) continue;
    require(!contains(axes.collapsed, axis), node, "C9", "collapsed axis {} must have a slice of at most 1, got {}",
            axis, sizes[axis]);
    require(!contains(axes.operand_batching, axis), node, "C12",
            "batching axis {} must have a slice of at most 1, got {}", axis, sizes[axis]);
  }
  return one({operand.element, windows_shape(axes, sizes, indices)});
}

Types scatter(const Node& node) {
  require(node.operands.size() >= 3 && node.operands.size() % 2 == 1, node, "C5",
          "there must be inputs, indices and an update for each input, got {} operands", node.operands.size());
  const size_t count = node.operands.size() / 2;
  const auto inputs = std::span(node.operands).first(count);
  const auto updates = std::span(node.operands).last(count);
  const Type& indices = node.operand(count).type();
  Types results;
  for (size_t i = 0; i < count; ++i) {
    require_same_dims(node, "C1", inputs[0].type(), inputs[i].type());
    require_same_dims(node, "C3", updates[0].type(), updates[i].type());
    require_same_element(node, "C6", inputs[i].type(), updates[i].type());
    results.push_back(inputs[i].type());
  }

  const IndexingAxes& axes = node.attrs<ScatterAttrs>().axes;
  check_axes(node, kScatter, axes, inputs[0].type(), indices);
  const Type& update = updates[0].type();
  const Dims largest = windows_shape(axes, inputs[0].dims(), indices);
  bool fits = update.dims.size() == largest.size();
  for (int64_t axis = 0; fits && axis < update.rank(); ++axis) {
    fits = contains(axes.window, axis) ? update.dims[axis] <= largest[axis] : update.dims[axis] == largest[axis];
  }
  require(fits, node, "C4", "updates must have the shape {}, or be smaller along axes {}, got {}", List{largest},
          List{axes.window}, update);
  require_combiner(node, "C23", *node.regions[0], inputs);
  return results;
}

}  // namespace rabbet::infer
