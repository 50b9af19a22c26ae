#pragma once

#include <vector>

#include "ir/builder.h"

// Running an op on many operands at once. A batched value has one more axis, in front.

namespace rabbet::passes {

// Whether `node` can run on a batch, given which of its operands are batched.
bool can_batch(const Node& node, const std::vector<bool>& is_batched);

// Builds `node` on `operands`, of which at least one is a batch of `size`, and returns the batch of results.
Value batched(Builder& builder, const Node& node, Values operands, int64_t size);

}  // namespace rabbet::passes
