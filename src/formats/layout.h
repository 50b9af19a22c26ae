#pragma once

#include "ir/literal.h"

namespace rabbet::formats {

// Readers refuse more axes, so code may recurse into an array's rows.
inline constexpr int64_t kMaxRank = 256;

// The array whose elements `stored` holds with its axes in the order `minor_to_major`, a permutation.
Literal to_row_major(const Literal& stored, const Dims& minor_to_major);

}  // namespace rabbet::formats
