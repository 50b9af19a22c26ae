#pragma once

#include <string_view>

#include "kernel/gpu/kernel.h"

// One pass of a least-significant-digit radix sort of the rows of a matrix. Each block has a tile of a row:
//
//   counts[row, digit, tile] = count_digits(keys)               how many keys of the tile have the digit
//   ends                     = cumsum(counts), along each row   an ordinary scan, of digits and then tiles
//   keys, positions          = move_by_digits(keys, positions, ends)
//
// A key goes after all those with a lower digit, and after the earlier ones with its own, so each pass is stable. Both
// kernels are Routines, whose one parameter is the place of the digit's lowest bit.

namespace rabbet::kernel::gpu {

inline constexpr std::string_view kCountDigits = "count_digits", kMoveByDigits = "move_by_digits";
inline constexpr int kDigitBits = 4;
inline constexpr int64_t kRadixTile = 2048;

bool is_radix_pass(const Node& node);
Grid grid_of_radix_pass(const Node& pass);
void lower_radix_pass(Kernel& kernel, Frame& frame, const Node& pass);

}  // namespace rabbet::kernel::gpu
