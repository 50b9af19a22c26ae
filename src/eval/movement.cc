#include <algorithm>

#include "base/arithmetic.h"
#include "eval/elements.h"
#include "eval/ops.h"

namespace rabbet::eval {
namespace {

// The array of `dims` that holds the elements of `x` which `from` visits.
Literal collect(const Literal& x, const Dims& dims, Walk from) {
  const Elements input(x);
  Elements result(Type{x.type().element, dims});
  for (int64_t i = 0; i < from.size(); ++i) result.set(i, input.get(from.next()));
  return result.literal();
}

// A walk over a box of `sizes` points, `steps` apart, in an array of `dims`.
Walk box(const Dims& dims, const Dims& starts, const Dims& steps, const Dims& sizes) {
  Dims strides = strides_of(dims);
  int64_t start = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    start += starts[axis] * strides[axis];
    strides[axis] *= sizes[axis] > 1 ? steps[axis] : 0;
  }
  return {sizes, strides, start};
}

void insert(const Literal& part, const Literal& whole, const Dims& starts, const Dims& steps) {
  const Elements input(part);
  Elements output(whole);
  Walk to = box(whole.type().dims, starts, steps, part.type().dims);
  for (int64_t i = 0; i < to.size(); ++i) output.set(to.next(), input.get(i));
}

}  // namespace

Literal clone(const Literal& x) {
  Literal copy(x.type());
  std::copy_n(x.data(), x.type().bytes(), copy.data());
  return copy;
}

Literal broadcast(const Literal& x, const Dims& dims, const Dims& axes) {
  return collect(x, dims, Walk(dims, broadcast_strides(x.type().dims, axes, std::ssize(dims))));
}

Literal transpose(const Literal& x, const Dims& permutation) {
  if (std::ranges::is_sorted(permutation)) return x;
  const Dims& dims = x.type().dims;
  return collect(x, pick(dims, permutation), Walk::along(dims, permutation));
}

Literal reverse(const Literal& x, const Dims& axes) {
  const Dims& dims = x.type().dims;
  Dims starts(dims.size(), 0);
  Dims steps(dims.size(), 1);
  for (const int64_t axis : axes) {
    starts[axis] = dims[axis] - 1;
    steps[axis] = -1;
  }
  return slice(x, starts, steps, dims);
}

Literal slice(const Literal& x, const Dims& starts, const Dims& steps, const Dims& sizes) {
  return collect(x, sizes, box(x.type().dims, starts, steps, sizes));
}

// Index i of an axis lands at low + i * (interior + 1), and is dropped if that is outside the result.
Literal pad(const Literal& x, const Literal& padding, const PadAttrs& attrs) {
  const size_t rank = x.type().dims.size();
  Dims dims(rank), steps(rank), first_kept(rank), kept(rank), starts(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t size = x.type().dims[axis];
    const int64_t low = attrs.low[axis];
    steps[axis] = attrs.interior[axis] + 1;
    dims[axis] = low + (size == 0 ? 0 : (size - 1) * steps[axis] + 1) + attrs.high[axis];
    first_kept[axis] = std::clamp<int64_t>(ceil_divide(-low, steps[axis]), 0, size);
    kept[axis] = std::clamp(ceil_divide(dims[axis] - low, steps[axis]), first_kept[axis], size) - first_kept[axis];
    starts[axis] = low + first_kept[axis] * steps[axis];
  }
  Literal result = broadcast(padding, dims, {});
  insert(slice(x, first_kept, Dims(rank, 1), kept), result, starts, steps);
  return result;
}

Literal pad_for_window(const Literal& x, const Literal& padding, const Window& window, int64_t first_axis) {
  const Dims zeros(x.type().rank(), 0);
  PadAttrs attrs{zeros, zeros, zeros};
  for (size_t i = 0; i < window.size(); ++i) {
    attrs.low[first_axis + i] = window[i].pad_low;
    attrs.high[first_axis + i] = window[i].pad_high;
    attrs.interior[first_axis + i] = window[i].base_dilation - 1;
  }
  return attrs == PadAttrs{zeros, zeros, zeros} ? x : pad(x, padding, attrs);
}

Literal concatenate(Operands parts, const Type& type, int64_t axis) {
  Literal result(type);
  Dims starts(type.rank(), 0);
  for (const Literal& part : parts) {
    insert(part, result, starts, Dims(type.rank(), 1));
    starts[axis] += part.type().dims[axis];
  }
  return result;
}

Literal update_slice(const Literal& x, const Literal& update, const Dims& starts) {
  Literal result = clone(x);
  insert(update, result, starts, Dims(starts.size(), 1));
  return result;
}

}  // namespace rabbet::eval
