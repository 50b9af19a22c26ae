#pragma once

#include "kernel/code/builder.h"

// Powers and roots, for F32 and F64.

namespace rabbet::kernel {

// A small exponent that is a multiple of one half is computed by multiplications and a square root.
Val pow(Val x, Val y);
Val rsqrt(Val x);
Val cbrt(Val x);

// x^count by repeated squaring, for a float or an integer.
Val repeated_product(Val x, uint64_t count);

}  // namespace rabbet::kernel
