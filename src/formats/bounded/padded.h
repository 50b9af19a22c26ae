#pragma once

#include <vector>

#include "ir/term.h"

// What the parts of `remove_dynamic_sizes` share.

namespace rabbet::formats::bounded {

// An array at its bounds. What lies past its sizes may be anything.
struct Padded {
  Value array;
  Values sizes;  // For each axis an s64 from 0 to its bound, or null if it is always full.

  static Padded full(Value array) { return {array, Values(array.dims().size())}; }
  Dims dynamic_axes() const;
  bool is_dynamic() const { return !dynamic_axes().empty(); }
};
using PaddedList = std::vector<Padded>;

Term number(Builder& builder, int64_t value);
Term size_of(Builder& builder, const Padded& x, int64_t axis);
// The size of an axis that two arrays share. Either may be null.
Value common_size(Builder& builder, Value a, Value b);
// `x` with the scalar `filler` past its sizes along `axes`.
Value masked(Builder& builder, const Padded& x, const Dims& axes, Value filler);
Value masked_with_zeros(Builder& builder, const Padded& x, const Dims& axes);

// One node that has a dynamic operand, or sets a size. A rule may mask its operands in place before it copies it.
struct Site {
  Builder& builder;
  const Node& node;
  PaddedList operands;
  std::vector<GraphPtr> regions;

  Values arrays() const;
  // The node on these operands, with the same sizes for each result.
  PaddedList copy(const Values& sizes) const;
  // Those that the first `count` operands, which have one shape, have in common.
  Values common_sizes(size_t count) const;
  [[nodiscard]] Error unsupported(size_t operand, int64_t axis) const;
  void require_full(size_t operand, const Dims& axes) const;
};

// Whether it is one of the calls in sizes.h.
bool is_size_call(const Node& node);
// The node's results. There are no rules here for calls, loops and branches.
PaddedList pad_node(Site& site);
PaddedList pad_concatenate(Site& site);
PaddedList pad_dynamic_slice(Site& site);
PaddedList pad_dynamic_update_slice(Site& site);
PaddedList pad_gather(Site& site);
PaddedList pad_scatter(Site& site);

// `x` with its elements in the same order, in an array that has these bounds and sizes.
Padded reshape(Builder& builder, const Padded& x, const Dims& bounds, const Values& sizes);
// The sizes of such a reshape, in which only `candidates` may be dynamic.
Values infer_reshaped_sizes(const Site& site, const Dims& candidates);

}  // namespace rabbet::formats::bounded
