#pragma once

#include <cstdint>

#include "support/context.h"

// Sorting by a comparator that is generated code.

namespace rabbet::support {

// Whether the element at index `i` sorts before that at `j`.
using Comparator = int32_t (*)(void* closure, int64_t i, int64_t j);

struct IndexRows {
  int64_t first = 0;  // The first index of the first row.
  int64_t count = 1, length = 0;
  // Whether the comparator always gives the same answers, and may be called by several threads at once.
  int64_t is_pure = 0;
};

}  // namespace rabbet::support

// Writes to `order` the indices of each row, stably sorted. `spare` has room for as many. Each row is a permutation of
// its indices whatever the comparator says.
extern "C" void rabbet_sort_indices(rabbet::support::Context* context, rabbet::support::Comparator before,
                                    void* closure, const rabbet::support::IndexRows* rows, int64_t* order,
                                    int64_t* spare);
