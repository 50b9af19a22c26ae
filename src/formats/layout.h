#pragma once

#include "ir/literal.h"

namespace rabbet::formats {

// Readers refuse arrays of higher rank, so code may safely recurse once for each axis.
inline constexpr int64_t kMaxRank = 256;

// Reorders the elements of `stored` from the layout `minor_to_major`, a permutation of its axes, to row-major.
Literal to_row_major(const Literal& stored, const Dims& minor_to_major);

}  // namespace rabbet::formats
