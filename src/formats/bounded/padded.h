#pragma once

#include <vector>

#include "ir/term.h"

// Internal to `remove_dynamic_sizes`: padded arrays, and the rules that rewrite each op to work on them.

namespace rabbet::formats::bounded {

// An array that is padded to its bounds, with its dynamic sizes. The padding may hold any values.
struct Padded {
  Value array;
  Values sizes;  // For each axis, an s64 scalar from 0 to the bound, or null if the axis is static.

  static Padded full(Value array) { return {array, Values(array.dims().size())}; }
  Dims dynamic_axes() const;
  bool is_dynamic() const { return !dynamic_axes().empty(); }
};
using PaddedList = std::vector<Padded>;

Term number(Builder& builder, int64_t value);
Term size_of(Builder& builder, const Padded& x, int64_t axis);
// Merges two sizes of an axis that two arrays share. Either may be null, which means static.
Value common_size(Builder& builder, Value a, Value b);
// Returns `x` with its padding along `axes` replaced by the scalar `filler`.
Value masked(Builder& builder, const Padded& x, const Dims& axes, Value filler);
Value masked_with_zeros(Builder& builder, const Padded& x, const Dims& axes);

// The node being rewritten, which has a dynamic operand or reads or sets a size. A rule may mask `operands` in place
// before it calls copy().
struct Site {
  Builder& builder;
  const Node& node;
  PaddedList operands;
  std::vector<GraphPtr> regions;

  Values arrays() const;
  // Adds a copy of the node on the current operands, and gives each of its results `sizes`.
  PaddedList copy(const Values& sizes) const;
  // Merges the sizes of the first `count` operands, which have the same shape.
  Values common_sizes(size_t count) const;
  [[nodiscard]] Error unsupported(size_t operand, int64_t axis) const;
  void require_full(size_t operand, const Dims& axes) const;
};

// Whether `node` is one of the custom calls in sizes.h.
bool is_size_call(const Node& node);
// Rewrites the node for padded operands, and returns its results. Calls, loops and branches are handled in graphs.cc.
PaddedList pad_node(Site& site);
PaddedList pad_concatenate(Site& site);
PaddedList pad_dynamic_slice(Site& site);
PaddedList pad_dynamic_update_slice(Site& site);
PaddedList pad_gather(Site& site);
PaddedList pad_scatter(Site& site);

// Reshapes `x` to an array with these bounds and sizes, keeping its real elements in row-major order.
Padded reshape(Builder& builder, const Padded& x, const Dims& bounds, const Values& sizes);
// Infers the sizes of a reshape's result, in which only the axes in `candidates` may be dynamic.
Values infer_reshaped_sizes(const Site& site, const Dims& candidates);

}  // namespace rabbet::formats::bounded
