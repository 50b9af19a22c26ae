#pragma once

#include <vector>

#include "ir/builder.h"

// Batching rules, as in `vmap`: they run one op on many operands at once. A batched value has an extra leading axis.

namespace rabbet::passes {

// Whether `node` can run on a batch, given which of its operands are batched.
bool can_batch(const Node& node, const std::vector<bool>& is_batched);

// Builds `node` on `operands`, of which at least one is a batch of `size`, and returns the batch of results.
Value batched(Builder& builder, const Node& node, Values operands, int64_t size);

}  // namespace rabbet::passes
