#pragma once

#include "ir/builder.h"

namespace rabbet::passes {

// RngBitGenerator as integer arithmetic, with the bits and next state that XLA:CPU gives.
Values expand_rng_bits(Builder& builder, const Node& node);

// Lowers Rng to a fixed pseudo-random sequence. Each `stream` gives a different one.
Value expand_rng(Builder& builder, const Node& node, int64_t stream);

}  // namespace rabbet::passes
