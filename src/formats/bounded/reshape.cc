// Reshapes of padded arrays. Merging the axes of f32[<=3,2] moves nothing, as its padding comes last. But the rows of
// f32[2,<=3] must close up, from {a, b, _, c, d, _} to {a, b, c, d, _, _}, which takes a gather.

#include <algorithm>

#include "formats/bounded/padded.h"

namespace rabbet::formats::bounded {
namespace {

int64_t count_before(const Dims& dims, int64_t axis) { return product(std::span(dims).first(axis)); }

// Whether the reshape moves no elements, because both arrays have their padding at the same offsets. With one dynamic
// axis each, the sizes need no comparison, as both arrays have the same number of real elements.
bool has_same_padding(const Padded& from, const Padded& to) {
  const Dims from_axes = from.dynamic_axes(), to_axes = to.dynamic_axes();
  return std::ranges::equal(from_axes, to_axes, [&](int64_t a, int64_t b) {
    return count_before(from.array.dims(), a) == count_before(to.array.dims(), b) &&
           (from_axes.size() == 1 || (from.sizes[a] == to.sizes[b] && from.array.dims()[a] == to.array.dims()[b]));
  });
}

// For each element of `to`, the flat index of its source in the padded array `from`.
Term sources_of(Builder& builder, const Padded& from, const Padded& to) {
  const Type type = to.array.type().with(ElementType::S64);
  Term position(builder, builder.splat(type, 0));
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    position = position * size_of(builder, to, axis).broadcast(type.dims) + position.with(builder.iota(type, axis));
  }
  const Dims strides = strides_of(from.array.dims());
  Term source = position.filled(0);
  for (int64_t axis = std::ssize(strides) - 1; axis >= 0; --axis) {
    const Term size = size_of(builder, from, axis).broadcast(type.dims);
    source = source + position.apply(Op::Remainder, size) * number(builder, strides[axis]).broadcast(type.dims);
    position = position / size;
  }
  return source;
}

}  // namespace

Padded reshape(Builder& builder, const Padded& x, const Dims& bounds, const Values& sizes) {
  const Type type = {x.array.element(), bounds};
  Padded result = {builder.splat(type, 0), sizes};
  const int64_t count = x.array.type().size();
  if (count == 0 || type.size() == 0) return result;
  if (count == type.size() && has_same_padding(x, result)) return {builder.reshape(x.array, bounds), sizes};
  const GatherAttrs elements = {.axes = {.collapsed = {0}, .indexed = {0}, .index_vector = type.rank()},
                                .slice_sizes = {1}};
  const Values operands = {builder.reshape(x.array, {count}), sources_of(builder, x, result)};
  return {builder.add({.op = Op::Gather, .operands = operands, .attributes = elements}).result(), sizes};
}

// Each dynamic axis of the operand must overlap one candidate axis of the result, which it shrinks in proportion.
Values infer_reshaped_sizes(const Site& site, const Dims& candidates) {
  const Padded& x = site.operands.front();
  const Dims &from = x.array.dims(), &to = site.node.type().dims;
  Values sizes(to.size());
  if (product(from) == 0) return sizes;
  std::vector<Dims> sources(to.size());
  for (const int64_t axis : x.dynamic_axes()) {
    Dims targets = candidates;
    const auto lies_apart = [&](int64_t target) {
      const int64_t start = std::max(count_before(from, axis), count_before(to, target));
      const int64_t end = std::min(count_before(from, axis + 1), count_before(to, target + 1));
      return from[axis] == 1 ? end < start || to[target] != 1 : end <= start;
    };
    if (targets.size() > 1) std::erase_if(targets, lies_apart);
    if (targets.size() != 1) {
      throw unimplemented(site.node.location, "reshape: the dynamic axis {} of {} does not become one axis of {}", axis,
                          x.array.type(), site.node.type());
    }
    sources[targets.front()].push_back(axis);
  }
  for (size_t target = 0; target < to.size(); ++target) {
    const Dims& axes = sources[target];
    if (axes.size() == 1 && from[axes.front()] == to[target]) {
      sizes[target] = x.sizes[axes.front()];
    } else if (!axes.empty()) {
      Term size = number(site.builder, to[target]);
      for (const int64_t axis : axes) size = size * size_of(site.builder, x, axis);
      sizes[target] = size / number(site.builder, product(pick(from, axes)));
    }
  }
  return sizes;
}

}  // namespace rabbet::formats::bounded
