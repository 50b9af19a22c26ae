#pragma once

#include <optional>
#include <vector>

#include "ir/builder.h"

namespace rabbet::passes {

// An array of preds, integers, or floats in total order.
struct SortKey {
  Value values;
  bool descending = false;
};

// If `comparator` orders by one key after another, and each key is an elementwise function of a sort's `operands`,
// builds those keys, the most significant first.
//
// A plain comparison of floats is no order once it meets a NaN, so any result is allowed there. NaNs count as greatest.
std::optional<std::vector<SortKey>> build_sort_keys(Builder& builder, const Graph& comparator, const Values& operands);

}  // namespace rabbet::passes
