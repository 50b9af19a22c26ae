#pragma once

#include "kernel/code/builder.h"

// Trigonometric functions, for F32 and F64. The sine and cosine of one value share most of their work.

namespace rabbet::kernel {

Val sin(Val x);
Val cos(Val x);
Val tan(Val x);
Val atan2(Val y, Val x);

}  // namespace rabbet::kernel
