#pragma once

#include "ir/builder.h"

// Reductions and scans for a combiner of which nothing is known but that it is associative. It has no identity to start
// a part from, and may not commute, so neighbours are combined by elementwise ops, level by level:
//
//   a b c d e f g h i j  ->  (a b c d) (e f g h) i j  ->  ...
//
// Each level is one kernel with a thread for each group. All arrays here are [outer, terms, inner], and may differ in
// their last axis.

namespace rabbet::cuda::rules {

// Combines two sets of arrays elementwise, whatever their number of terms. `earlier` is the left operand.
using Combine = FunctionRef<Values(const Values& earlier, const Values& later)>;
// Combines by `region`, which must be elementwise.
Values combine_by(Builder& builder, const Graph& region, const Values& earlier, const Values& later);

// Combines neighbouring terms until at most `most` are left.
Values shortened(Builder& builder, Values terms, int64_t most, Combine combine);
// An inclusive scan: each term combined with all before it.
Values scanned(Builder& builder, const Values& terms, Combine combine);

}  // namespace rabbet::cuda::rules
