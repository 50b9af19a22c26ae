#include "passes/batching.h"

#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

Dims shifted(Dims axes) {
  for (int64_t& axis : axes) ++axis;
  return axes;
}

Dims with_batch_axis(Dims axes) { return prepended<int64_t>(0, shifted(std::move(axes))); }

// Broadcasts `x` to a batch, unless it is already a batch of `original`.
Value as_batch(Builder& builder, Value x, Value original, int64_t size) {
  if (x.type() != original.type()) return x;
  return builder.broadcast(x, prepended(size, x.dims()), shifted(all_axes(x.type().rank())));
}

Value batched_dynamic_slice(Builder& builder, const Node& node, const Values& operands, int64_t size) {
  GatherAttrs gather{.axes = {.window = shifted(all_axes(node.type().rank())), .index_vector = 1},
                     .slice_sizes = node.type().dims};
  Values columns;
  for (int64_t axis = 0; axis < node.type().rank(); ++axis) {
    const Value start = operands[axis + 1];
    if (const Literal* constant = splat_of(start); constant && constant->bits(0) == 0) continue;
    gather.axes.indexed.push_back(axis);
    columns.push_back(builder.reshape(as_batch(builder, start, node.operand(axis + 1), size), {size, 1}));
  }
  const Value indices = builder.concatenate(std::move(columns), 1);
  return builder.add({.op = Op::Gather, .operands = {operands[0], indices}, .attributes = std::move(gather)}).result();
}

// The batch axis is one more free axis of its operand.
Value batched_dot(Builder& builder, const Node& node, const Values& operands) {
  DotAttrs dot = node.attrs<DotAttrs>();
  const bool is_left = operands[0].type() != node.operand(0).type();
  for (Dims* axes :
       {is_left ? &dot.lhs_batch : &dot.rhs_batch, is_left ? &dot.lhs_contracting : &dot.rhs_contracting}) {
    *axes = shifted(*axes);
  }
  const int64_t axis =
      is_left ? std::ssize(dot.lhs_batch) : operands[0].type().rank() - std::ssize(dot.lhs_contracting);
  const Value products = builder.dot(operands[0], operands[1], std::move(dot), node.type().element);
  return builder.transpose(products, prepended(axis, other_axes(products.type().rank(), Dims{axis})));
}

}  // namespace

bool can_batch(const Node& node, const std::vector<bool>& is_batched) {
  switch (node.op) {
    case Op::Broadcast:
    case Op::Reshape:
    case Op::Transpose:
    case Op::Slice:
    case Op::Concatenate: return true;
    case Op::DynamicSlice: return !is_batched[0];
    case Op::Dot: return !(is_batched[0] && is_batched[1]);
    default: return has(node.op, kElementwise);
  }
}

Value batched(Builder& builder, const Node& node, Values operands, int64_t size) {
  if (node.op == Op::DynamicSlice) return batched_dynamic_slice(builder, node, operands, size);
  if (node.op == Op::Dot) return batched_dot(builder, node, operands);

  for (size_t i = 0; i < operands.size(); ++i) operands[i] = as_batch(builder, operands[i], node.operand(i), size);
  Node batch = respecified(node, std::move(operands), {});
  batch.types[0].dims = prepended(size, node.type().dims);
  if (node.op == Op::Broadcast || node.op == Op::Transpose) {
    batch.attributes = AxesAttrs{with_batch_axis(node.attrs<AxesAttrs>().axes)};
  } else if (node.op == Op::Concatenate) {
    batch.attributes = AxisAttrs{node.attrs<AxisAttrs>().axis + 1};
  } else if (node.op == Op::Slice) {
    const auto& [starts, limits, strides] = node.attrs<SliceAttrs>();
    batch.attributes =
        SliceAttrs{prepended<int64_t>(0, starts), prepended(size, limits), prepended<int64_t>(1, strides)};
  }
  return builder.add(std::move(batch)).result();
}

}  // namespace rabbet::passes
