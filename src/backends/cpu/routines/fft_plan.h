#pragma once

#include <optional>

#include "ir/type.h"

// How a transform's length is factored. Nothing here depends on the machine or the number of threads.

namespace rabbet::cpu::routines {

// Whether no prime factor of `n` is above support::kLargestRadix.
bool is_smooth(int64_t n);

// The radices of the stages for a smooth length, first to last.
Dims radices_of(int64_t n);

// The least length of at least `n` that is a power of two times 1, 3, 5, 7 or 9. Those are quick to transform.
int64_t quick_length(int64_t n);

// If `rows` transforms of the smooth length `n` are too few to fill vectors of `lanes`, or too long for the cache,
// each is better done as a matrix: its columns, then its rows. Returns the length of those columns.
std::optional<int64_t> column_length(int64_t rows, int64_t n, int64_t lanes);

}  // namespace rabbet::cpu::routines
