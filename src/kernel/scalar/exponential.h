#pragma once

#include "kernel/scalar/floats.h"

// The exponential function and those built on it, for F32 and F64.

namespace rabbet::kernel {

Val exp(Val x);
Val expm1(Val x);
Val logistic(Val x);
Val tanh(Val x);
Val erf(Val x);

// The last step of a power: an F32 from an F64 argument, or an F64 from a double word. Exact results come out exact.
Val exp_to_f32(Val x);
Val exp(DoubleWord x);

}  // namespace rabbet::kernel
