// The builder's shorthands for single ops.

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/reducer.h"

namespace rabbet {
namespace {

bool is_identity(const Dims& axes, int64_t rank) {
  int64_t next = 0;
  return std::ssize(axes) == rank &&
         std::all_of(axes.begin(), axes.end(), [&](int64_t axis) { return axis == next++; });
}

bool all_are(const Dims& numbers, int64_t rank, int64_t value) {
  return std::ssize(numbers) == rank && std::count(numbers.begin(), numbers.end(), value) == rank;
}

Value inferred(Builder& builder, Op op, Values operands, SharedAttributes attributes = {}) {
  return builder.add({.op = op, .operands = std::move(operands), .attributes = std::move(attributes)}).result();
}

Value typed(Builder& builder, Op op, Values operands, Type type, SharedAttributes attributes = {}) {
  Node node = {.op = op, .operands = std::move(operands), .attributes = std::move(attributes)};
  node.types.push_back(std::move(type));
  return builder.add(std::move(node)).result();
}

Values followed_by(Values first, const Values& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

}  // namespace

Value Builder::parameter(Type type) { return typed(*this, Op::Parameter, {}, std::move(type)); }

Value Builder::constant(Literal literal) { return inferred(*this, Op::Constant, {}, std::move(literal)); }

Value Builder::splat(const Type& type, double value) { return splat(type.dims, Literal::scalar(type.element, value)); }

Value Builder::splat(const Dims& dims, Literal scalar) {
  if (scalar.type().rank() > 0) scalar = scalar.viewed_as({scalar.type().element, {}});
  return broadcast(constant(std::move(scalar)), dims);
}

Value Builder::iota(Type type, int64_t axis) { return typed(*this, Op::Iota, {}, std::move(type), AxisAttrs{axis}); }

Value Builder::unary(Op op, Value x) { return inferred(*this, op, {x}); }

Value Builder::binary(Op op, Value x, Value y) { return inferred(*this, op, {x, y}); }

Value Builder::compare(Comparison direction, Value x, Value y, bool total_order) {
  return inferred(*this, Op::Compare, {x, y}, CompareAttrs{direction, total_order && is(x.element(), kFloat)});
}

Value Builder::select(Value predicate, Value on_true, Value on_false) {
  return inferred(*this, Op::Select, {predicate, on_true, on_false});
}

Value Builder::convert(Value x, ElementType element) {
  return x.element() == element ? x : typed(*this, Op::Convert, {x}, x.type().with(element));
}

Value Builder::bitcast(Value x, ElementType element) {
  if (x.element() == element) return x;
  const int from = bit_width(x.element());
  const int to = bit_width(element);
  Type type = x.type().with(element);
  if (0 < to && to < from) type.dims.push_back(from / to);
  if (to > from && !type.dims.empty()) type.dims.pop_back();
  return typed(*this, from == to ? Op::Bitcast : Op::BitcastResize, {x}, std::move(type));
}

Value Builder::broadcast(Value x, Dims dims, Dims axes) {
  if (dims == x.dims() && is_identity(axes, x.type().rank())) return x;
  return typed(*this, Op::Broadcast, {x}, {x.element(), std::move(dims)}, AxesAttrs{std::move(axes)});
}

Value Builder::reshape(Value x, Dims dims) {
  return dims == x.dims() ? x : typed(*this, Op::Reshape, {x}, {x.element(), std::move(dims)});
}

Value Builder::transpose(Value x, Dims permutation) {
  if (is_identity(permutation, x.type().rank())) return x;
  return inferred(*this, Op::Transpose, {x}, AxesAttrs{std::move(permutation)});
}

Value Builder::reverse(Value x, Dims axes) {
  return axes.empty() ? x : inferred(*this, Op::Reverse, {x}, AxesAttrs{std::move(axes)});
}

Value Builder::slice(Value x, Dims starts, Dims limits, Dims strides) {
  const int64_t rank = x.type().rank();
  if (strides.empty()) strides.assign(rank, 1);
  if (all_are(starts, rank, 0) && limits == x.dims() && all_are(strides, rank, 1)) return x;
  return inferred(*this, Op::Slice, {x}, SliceAttrs{std::move(starts), std::move(limits), std::move(strides)});
}

Value Builder::slice_axis(Value x, int64_t axis, int64_t start, int64_t limit) {
  Dims starts(x.dims().size(), 0);
  Dims limits = x.dims();
  starts.at(axis) = start;
  limits.at(axis) = limit;
  return slice(x, std::move(starts), std::move(limits));
}

Value Builder::pad(Value x, Value padding, PadAttrs attrs) {
  const int64_t rank = x.type().rank();
  if (all_are(attrs.low, rank, 0) && all_are(attrs.high, rank, 0) && all_are(attrs.interior, rank, 0)) return x;
  return inferred(*this, Op::Pad, {x, padding}, std::move(attrs));
}

Value Builder::concatenate(Values parts, int64_t axis) {
  if (parts.size() == 1 && 0 <= axis && axis < parts[0].type().rank()) return parts[0];
  return inferred(*this, Op::Concatenate, std::move(parts), AxisAttrs{axis});
}

Value Builder::dynamic_slice(Value x, const Values& starts, Dims sizes) {
  return typed(*this, Op::DynamicSlice, followed_by({x}, starts), {x.element(), std::move(sizes)});
}

Value Builder::dynamic_update_slice(Value x, Value update, const Values& starts) {
  return inferred(*this, Op::DynamicUpdateSlice, followed_by({x, update}, starts));
}

Value Builder::reduce(Op combiner, Value x, Dims axes) {
  std::optional<Literal> identity = identity_of(combiner, x.element());
  if (!identity) throw bug("{} has no identity in {}", combiner, x.element());
  std::sort(axes.begin(), axes.end());
  return add({.op = Op::Reduce,
              .operands = {x, constant(std::move(*identity))},
              .attributes = AxesAttrs{std::move(axes)},
              .regions = {combining_region(combiner, x.element())}})
      .result();
}

Value Builder::dot(Value lhs, Value rhs, DotAttrs attrs, std::optional<ElementType> sum) {
  // Axes out of range are skipped here, and reported when the node is checked.
  Dims dims;
  for (const int64_t axis : attrs.lhs_batch) {
    if (0 <= axis && axis < lhs.type().rank()) dims.push_back(lhs.dims()[axis]);
  }
  const auto append_free = [&](Value x, const Dims& batch, const Dims& contracting) {
    for (const int64_t axis : other_axes(x.type().rank(), concatenated(batch, contracting))) {
      dims.push_back(x.dims()[axis]);
    }
  };
  append_free(lhs, attrs.lhs_batch, attrs.lhs_contracting);
  append_free(rhs, attrs.rhs_batch, attrs.rhs_contracting);
  return typed(*this, Op::Dot, {lhs, rhs}, {sum.value_or(lhs.element()), std::move(dims)}, std::move(attrs));
}

}  // namespace rabbet
