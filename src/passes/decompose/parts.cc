#include <algorithm>

#include "ir/reducer.h"
#include "passes/decompose.h"

namespace rabbet::passes {
namespace {

// The remainder that split_axis drops, or null if there is none.
Value rest_of_axis(Builder& builder, Value x, int64_t axis, int64_t parts) {
  const int64_t extent = x.dims()[axis];
  return extent % parts == 0 ? Value() : builder.slice_axis(x, axis, extent - extent % parts, extent);
}

// Renumbers `axes` for an array whose axis `cut` is split in two. `cut` itself becomes the second of those.
Dims after_split(Dims axes, int64_t cut) {
  for (int64_t& axis : axes) axis += axis >= cut ? 1 : 0;
  return axes;
}

}  // namespace

Value pad_axis(Builder& builder, Value x, int64_t axis, int64_t length) {
  const size_t rank = x.dims().size();
  PadAttrs padding = {Dims(rank), Dims(rank), Dims(rank)};
  padding.high[axis] = length - x.dims()[axis];
  return builder.pad(x, builder.splat(Type{x.element(), {}}, 0), padding);
}

Value split_axis(Builder& builder, Value x, int64_t axis, int64_t parts) {
  Dims dims = x.dims();
  dims[axis] /= parts;
  x = builder.slice_axis(x, axis, 0, dims[axis] * parts);
  dims.insert(dims.begin() + axis, parts);
  return builder.reshape(x, std::move(dims));
}

Value reduce_in_parts(Builder& builder, const Node& reduce, int64_t axis, int64_t parts) {
  const Value x = reduce.operand(0);
  const Dims& axes = reduce.attrs<AxesAttrs>().axes;
  const Op op = combiner_of(*reduce.regions.front()).value();
  const Value partials = builder.reduce(op, split_axis(builder, x, axis, parts), after_split(axes, axis));
  const Value total = builder
                          .add({.op = Op::Reduce,
                                .operands = {partials, reduce.operand(1)},
                                .attributes = AxesAttrs{{axis - (std::ranges::find(axes, axis) - axes.begin())}},
                                .regions = reduce.regions})
                          .result();
  const Value rest = rest_of_axis(builder, x, axis, parts);
  return rest ? builder.binary(op, total, builder.reduce(op, rest, axes)) : total;
}

Value dot_in_parts(Builder& builder, const Node& dot, int64_t parts) {
  const auto& attrs = dot.attrs<DotAttrs>();
  const Value lhs = dot.operand(0), rhs = dot.operand(1);
  const int64_t left = attrs.lhs_contracting.front(), right = attrs.rhs_contracting.front();
  const DotAttrs batched = {concatenated(Dims{left}, after_split(attrs.lhs_batch, left)),
                            concatenated(Dims{right}, after_split(attrs.rhs_batch, right)),
                            after_split(attrs.lhs_contracting, left),
                            after_split(attrs.rhs_contracting, right),
                            attrs.keeps_subnormals,
                            attrs.bf16_passes,
                            attrs.allows_tf32};
  const ElementType element = dot.type().element;
  const Value partials =
      builder.dot(split_axis(builder, lhs, left, parts), split_axis(builder, rhs, right, parts), batched, element);
  const Op sum = element == ElementType::Pred ? Op::Or : Op::Add;
  const Value total = builder.reduce(sum, partials, {0});
  const Value rest = rest_of_axis(builder, lhs, left, parts);
  if (!rest) return total;
  return builder.binary(sum, total, builder.dot(rest, rest_of_axis(builder, rhs, right, parts), attrs, element));
}

}  // namespace rabbet::passes
