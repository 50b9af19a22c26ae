#pragma once

#include "plan/nest.h"

// Tiles for a long scan with too few rows for many threads. Each row is cut into *parts*, and is always summed in the
// same order: each part has a subtotal, which then joins the total of the parts before it.
//
//   x          1 2 3 | 4 5 6 | 7 8 9
//   subtotals      6 |    15 |    24
//   result     0 + (1 3 6) | 6 + (4 9 15) | 21 + (7 15 24)
//
// With few threads a tile is whole rows, which it reads once. With many, a grid (grid.h) gives it only some parts. A
// prologue then stores every subtotal, and a tile loads those before its first part in place of making them.

namespace rabbet::plan {

// A scan in two passes takes about this many times the work of one.
inline constexpr double kTwoPasses = 1.6;

// Whether the nest is one scan, with work enough for parts.
bool may_cut_scan(const Nest& nest, const Target& target);
// Gives such a nest its parts and its grid, unless its tiles are enough as they are.
void cut_scan(Nest& nest);

}  // namespace rabbet::plan
