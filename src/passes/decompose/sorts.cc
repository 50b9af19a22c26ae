#include "passes/decompose.h"

namespace rabbet::passes {
namespace {

// Sorts (keys, positions) along the last axis, by the keys alone.
Values sort_with_positions(Builder& builder, Value keys, Comparison direction) {
  const int64_t axis = keys.type().rank() - 1;
  const Value positions = builder.iota(keys.type().with(ElementType::S32), axis);
  Builder region("by_key");
  const Value first = region.parameter({keys.element(), {}}), second = region.parameter({keys.element(), {}});
  for (int i = 0; i < 2; ++i) region.parameter({positions.element(), {}});
  const GraphPtr comparator =
      region.finish({region.compare(direction, first, second, /*total_order=*/is(keys.element(), kFloat))});
  return builder
      .add({.op = Op::Sort, .operands = {keys, positions}, .attributes = SortAttrs{axis}, .regions = {comparator}})
      .results();
}

}  // namespace

Values top_k_as_sort(Builder& builder, const Node& node) {
  const auto [k, largest] = node.attrs<TopKAttrs>();
  Values chosen = sort_with_positions(builder, node.operand(0), largest ? Comparison::Gt : Comparison::Lt);
  for (size_t i = 0; i < chosen.size(); ++i)
    chosen[i] = builder.convert(builder.slice_axis(chosen[i], node.type().rank() - 1, 0, k), node.types[i].element);
  return chosen;
}

Values sort_along_last_axis(Builder& builder, const Node& sort) {
  const int64_t axis = sort.attrs<SortAttrs>().axis, rank = sort.type().rank();
  if (sort.type().dims[axis] == 1) return sort.operands;
  const Dims order = concatenated(other_axes(rank, Dims{axis}), Dims{axis});
  Values rows = sort.operands;
  for (Value& x : rows) x = builder.transpose(x, order);
  rows = builder.add({.op = Op::Sort, .operands = rows, .attributes = SortAttrs{rank - 1}, .regions = sort.regions})
             .results();
  for (Value& x : rows) x = builder.transpose(x, inverse_permutation(order));
  return rows;
}

}  // namespace rabbet::passes
