#pragma once

#include "kernel/scalar/floats.h"

// Logarithms, for F32 and F64.

namespace rabbet::kernel {

Val log(Val x);
Val log1p(Val x);

// The first step of pow. These logarithms are precise enough to be multiplied by any exponent whose result is in range:
// an F64 from an F32, or a double word from an F64. The low word means nothing unless the high one is finite.
Val log_to_f64(Val x);
DoubleWord log_to_double_word(Val x);

// x = mantissa * 2^exponent, with the mantissa between the square roots of 1/2 and 2. Both are floats. For an `x` that
// is not positive and finite they are finite, and mean nothing.
struct Factored {
  Val mantissa;
  Val exponent;
};
Factored factor(Val x);

}  // namespace rabbet::kernel
