#pragma once

#include <span>

#include "backends/cpu/routines/ranks.h"
#include "ir/builder.h"

namespace rabbet::cpu::routines {

// What a program needs of the results of a sort.
struct Demand {
  // The use count of each result. An unused one is not computed, and any value of its type stands in.
  std::span<const int> uses;
  std::vector<RankRun> ranks;  // If there are any, the other elements are left unspecified.
};

Values sort(Builder& builder, const Values& operands, const SortAttrs& attrs, const GraphPtr& comparator,
            const Demand& demand, int threads);

Values top_k(Builder& builder, Value x, const TopKAttrs& attrs, const Demand& demand, int threads);

}  // namespace rabbet::cpu::routines
