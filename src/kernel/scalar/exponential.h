#pragma once

#include "kernel/scalar/floats.h"

// The exponential function and those built on it, for F32 and F64.

namespace rabbet::kernel {

Val exp(Val x);
Val expm1(Val x);
Val logistic(Val x);
Val tanh(Val x);
Val erf(Val x);

// The last step of pow: an F32 exp of an F64 argument, or an F64 exp of a double word. Exact results come out exact.
Val exp_to_f32(Val x);
Val exp(DoubleWord x);

}  // namespace rabbet::kernel
