#include <algorithm>

#include "base/arithmetic.h"
#include "differential/steps.h"

namespace rabbet::differential {

void add_broadcast(Scope& scope) {
  Random& random = scope.random();
  const Value x = scope.any();
  const int64_t rank = x.type().rank() + random.between(x.type().rank() == 0 ? 1 : 0, 2);
  Dims axes = random.permutation(rank);
  axes.resize(x.type().rank());
  if (random.chance(0.85)) std::ranges::sort(axes);

  Dims dims(rank, 1);
  for (size_t i = 0; i < axes.size(); ++i) dims[axes[i]] = x.dims()[i];
  for (const int64_t axis : random.permutation(rank)) {
    if (dims[axis] == 1) dims[axis] = scope.pick_length(scope.room(dims));
  }
  const Value wide = scope.broadcast(x, dims, axes);
  scope.keep(random.chance(0.6) ? combine(scope, wide, scope.of(wide.type())) : wide);
}

// Merges neighbouring axes and splits others, or shares the elements out anew.
void add_reshape(Scope& scope) {
  Random& random = scope.random();
  const Value x = scope.any();
  Dims dims = random.chance(0.25) ? Dims{x.type().size()} : x.dims();
  for (int64_t edits = random.between(1, 2); edits > 0; --edits) {
    if (dims.empty()) dims.push_back(1);
    const auto axis = dims.begin() + random.between(0, std::ssize(dims) - 1);
    if (axis != dims.begin() && random.chance(0.5)) {
      axis[-1] *= *axis;
      dims.erase(axis);
    } else {
      const int64_t factor = largest_divisor(*axis, random.between(1, 40));
      *axis /= factor;
      dims.insert(axis + random.between(0, 1), factor);
    }
  }
  scope.keep(scope.reshape(x, dims));
}

void add_transpose(Scope& scope) {
  const Value x = scope.array();
  scope.keep(scope.transpose(x, scope.random().permutation(x.type().rank())));
}

void add_reverse(Scope& scope) {
  const Value x = scope.array();
  scope.keep(scope.reverse(x, scope.pick_axes(x.type().rank(), 0.6)));
}

void add_slice(Scope& scope) {
  Random& random = scope.random();
  const Value x = scope.array();
  Dims starts(x.type().rank(), 0);
  Dims limits = x.dims();
  Dims strides(x.type().rank(), 1);
  for (const int64_t axis : scope.pick_axes(x.type().rank(), 0.6)) {
    const int64_t length = x.dims()[axis];
    const int64_t size = std::min(length, random.chance(0.5) ? scope.pick_length(length) : length - length / 8 - 1);
    starts[axis] = random.between(0, length - std::max<int64_t>(size, 0));
    limits[axis] = std::min(length, starts[axis] + std::max<int64_t>(size, length == 1 ? 1 : 0));
    strides[axis] = random.one_of({1, 1, 1, 1, 2, 2, 3, 7});
  }
  scope.keep(scope.slice(x, starts, limits, strides));
}

void add_pad(Scope& scope) {
  Random& random = scope.random();
  const Value x = scope.array();
  const Dims zeros(x.type().rank(), 0);
  PadAttrs attrs{zeros, zeros, zeros};
  for (const int64_t axis : scope.pick_axes(x.type().rank(), 0.6)) {
    const int64_t most_cut = std::min<int64_t>(x.dims()[axis] / 2, 2);
    attrs.low[axis] = random.between(-most_cut, random.one_of({1, 3, 20}));
    attrs.high[axis] = random.between(-most_cut, random.one_of({1, 3, 20}));
    attrs.interior[axis] = random.one_of({0, 0, 0, 1, 2});
  }
  scope.keep(scope.pad(x, scope.of({x.element(), {}}), attrs));
}

void add_concatenate(Scope& scope) {
  Random& random = scope.random();
  const Value x = scope.array();
  const int64_t axis = random.between(0, x.type().rank() - 1);
  Values parts = {x};
  for (int64_t count = random.one_of({1, 1, 1, 2, 2, 3, 9}); count > 0; --count) {
    Type type = x.type();
    if (count > 1 || random.chance(0.5)) type.dims[axis] = scope.pick_length(type.dims[axis] / count + 1);
    parts.insert(parts.begin() + random.between(0, std::ssize(parts)), scope.of(type));
  }
  scope.keep(scope.concatenate(parts, axis));
}

// Combines each element with its neighbours, which roll round, or are padded, or are cut off at the edges.
void add_bands(Scope& scope) {
  Random& random = scope.random();
  const Value x = scope.array(kNumber);
  if (x.type().size() == 0) return;
  Value total = random.chance(0.6) ? scope.splat(x.type(), random.one_of({0.0, 1.0})) : scope.unary(Op::Negate, x);
  for (int64_t bands = random.between(1, 3); bands > 0; --bands) {
    const int64_t axis = random.between(0, x.type().rank() - 1);
    const int64_t shift = std::min(random.between(1, 3), x.dims()[axis] - 1), length = x.dims()[axis] - shift;
    const int64_t to = random.one_of({int64_t{0}, shift}), from = shift - to;
    const Value band = scope.slice_axis(x, axis, from, from + length);
    const int64_t read = random.chance(0.9) ? to : from;
    Values starts(x.type().rank(), scope.splat(Type{ElementType::S32, {}}, 0));
    starts[axis] = scope.splat(starts[axis].type(), static_cast<double>(to));
    const Value sum = scope.binary(Op::Add, scope.slice_axis(total, axis, read, read + length), band);
    total = scope.dynamic_update_slice(total, sum, starts);
  }
  scope.keep(total);
}

void add_stencil(Scope& scope) {
  Random& random = scope.random();
  const Value x = scope.array();
  const int64_t axis = random.between(0, x.type().rank() - 1);
  const int64_t length = x.dims()[axis];
  const int64_t shift = std::min(random.between(1, 2), length / 2);
  const Value head = scope.slice_axis(x, axis, 0, length - shift);
  const Value tail = scope.slice_axis(x, axis, shift, length);
  if (random.chance(0.3)) return scope.keep(combine(scope, head, tail));

  const Value rolled = scope.concatenate({tail, scope.slice_axis(x, axis, 0, shift)}, axis);
  const Dims zeros(x.type().rank(), 0);
  PadAttrs attrs{zeros, zeros, zeros};
  attrs.low[axis] = shift;
  const Value shifted = scope.pad(head, scope.of({x.element(), {}}), attrs);
  scope.keep(combine(scope, combine(scope, x, rolled), shifted));
}

}  // namespace rabbet::differential
