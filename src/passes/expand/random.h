#pragma once

#include "ir/builder.h"

namespace rabbet::passes {

// RngBitGenerator as integer arithmetic, with the bits and next state that XLA:CPU gives.
Values expand_rng_bits(Builder& builder, const Node& node);

// Rng as a fixed sequence, which is another for each `stream`.
Value expand_rng(Builder& builder, const Node& node, int64_t stream);

}  // namespace rabbet::passes
