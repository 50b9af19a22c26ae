#pragma once

#include <span>

#include "ir/builder.h"

namespace rabbet::cpu::routines {

// `uses` counts those of each result. A result that has none is not computed, and something of its type stands in.
Values sort(Builder& builder, const Values& operands, const SortAttrs& attrs, const GraphPtr& comparator,
            std::span<const int> uses, int threads);

Values top_k(Builder& builder, Value x, const TopKAttrs& attrs, int threads);

}  // namespace rabbet::cpu::routines
