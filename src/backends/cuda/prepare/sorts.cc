#include <algorithm>

#include "backends/cuda/prepare/rules.h"
#include "ir/term.h"
#include "plan/access.h"
#include "plan/threads.h"

namespace rabbet::cuda::rules {
namespace {

// One thread applies this many updates, one after another, in the time that it takes to sort them.
constexpr int64_t kMostUnsorted = 64;

using passes::position_type;
using passes::sort_with_positions;

// `positions` is the number of the operand that has them, which may be one that `comparator` lacks.
GraphPtr settling_ties(const Graph& comparator, const Values& operands, size_t positions) {
  Builder region(comparator.name);
  Values parameters, swapped;
  for (size_t i = 0; i < 2 * operands.size(); ++i)
    parameters.push_back(region.parameter({operands[i / 2].element(), {}}));
  const Value is_earlier = region.compare(Comparison::Lt, parameters[2 * positions], parameters[2 * positions + 1]);
  parameters.resize(comparator.parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) swapped.push_back(parameters[i ^ 1]);
  const Value precedes = region.splice(comparator, parameters)[0], follows = region.splice(comparator, swapped)[0];
  return region.finish({region.select(region.binary(Op::Xor, precedes, follows), precedes, is_earlier)});
}

// `x`, with its first axis in `order`.
Value reordered(Builder& builder, Value x, Value order) {
  GatherAttrs attrs = {
      {.window = other_axes(x.type().rank(), Dims{0}), .collapsed = {0}, .indexed = {0}, .index_vector = 1}, x.dims()};
  attrs.slice_sizes.front() = 1;
  return builder.add({.op = Op::Gather, .operands = {x, order}, .attributes = std::move(attrs)}).result();
}

// A number for each row of `starts`, which is the same for two just if they are, or if both are out of bounds.
Value keys_of(Builder& builder, Value starts, const Dims& extents) {
  const Type type = {position_type(product(extents) + 1), {starts.dims().front()}};
  Term key(builder, builder.splat(type, 0)), is_inside(builder, builder.splat(type.with(ElementType::Pred), 1));
  for (int64_t i = 0; i < std::ssize(extents); ++i) {
    const Term start = key.with(builder.slice_axis(starts, 1, i, i + 1)).reshaped(type.dims).to(ElementType::S64);
    const auto extent = static_cast<double>(extents[i]);
    is_inside = is_inside & (start > -1) & (start < extent);
    key = key * extent + start.to(type.element);
  }
  return is_inside.select(key, key.filled(-1));
}

}  // namespace

Values sort(Builder& builder, const Node& node) {
  const int64_t axis = node.attrs<SortAttrs>().axis, length = node.type().dims[axis];
  if (length == 1) return node.operands;
  Values operands = node.operands;
  // Equal nodes are built once, so this finds the positions that an argsort has already.
  const Value positions = builder.iota(node.type().with(position_type(length)), axis);
  const size_t place = std::ranges::find(operands, positions) - operands.begin();
  if (place == operands.size()) operands.push_back(positions);
  const GraphPtr comparator = settling_ties(*node.regions.front(), operands, place);
  Values sorted =
      builder.add({.op = Op::Sort, .operands = operands, .attributes = node.attributes, .regions = {comparator}})
          .results();
  sorted.resize(node.types.size());
  return sorted;
}

Values scatter(Builder& builder, const Node& node) {
  ScatterAttrs attrs = node.attrs<ScatterAttrs>();
  IndexingAxes& axes = attrs.axes;
  Values operands = node.operands;
  const size_t count = node.types.size();
  const Dims dims = operands.back().dims(), batch = other_axes(std::ssize(dims), axes.window);
  const int64_t updates = product(pick(dims, batch));
  attrs.sorted = updates > kMostUnsorted && !attrs.unique && axes.operand_batching.empty() && !axes.indexed.empty() &&
                 plan::has_whole_windows(node) && !plan::has_general_region(node) && !plan::atomic_combiner_of(node);
  if (attrs.sorted) {
    Value starts = operands[count];
    const int64_t rank = starts.type().rank();
    if (axes.index_vector < rank)
      starts =
          builder.transpose(starts, concatenated(other_axes(rank, Dims{axes.index_vector}), Dims{axes.index_vector}));
    starts = builder.reshape(starts, {updates, std::ssize(axes.indexed)});
    const Value order =
        sort_with_positions(builder, keys_of(builder, starts, pick(node.type().dims, axes.indexed)), Comparison::Lt)[1];
    operands[count] = reordered(builder, starts, order);
    for (Value& x : std::span(operands).last(count)) {
      x = builder.transpose(x, concatenated(batch, axes.window));
      x = reordered(builder, builder.reshape(x, concatenated(Dims{updates}, pick(dims, axes.window))), order);
    }
    axes.window = other_axes(std::ssize(axes.window) + 1, Dims{0});
    axes.index_vector = 1;
  }
  return builder.add({.op = Op::Scatter, .operands = std::move(operands), .attributes = attrs, .regions = node.regions})
      .results();
}

}  // namespace rabbet::cuda::rules
