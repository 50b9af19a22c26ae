#pragma once

#include "kernel/code/builder.h"

namespace rabbet::kernel {

// A 4-bit weight has only 16 values, so whatever dequantises it can be worked out for all of those at once:
//
//   w = bf16((levels - 8) * scale)    ->    table = bf16(({0, ..., 15} - 8) * scale),  w = table[levels]
//
// The table is hoisted as far as the scale is, and each weight keeps its bits. This gives such a lookup if `x` is 16
// lanes of f32 that differ only by one 4-bit field, and otherwise `x`. It pays where one instruction looks up 16
// entries.
Val tabulated(Val x);

}  // namespace rabbet::kernel
