#pragma once

#include "kernel/code/builder.h"

// Rewrites that change no bit of a result, NaN payloads apart. Each gives a simpler value, or null.

namespace rabbet::kernel {

// The operands have equal lanes, and of two that commute a constant is the second. A scalar result stands for a splat.
Val simplify(Opcode opcode, Val a, Val b, Val c);
Val simplify_conversion(Opcode opcode, Val x, Scalar to);

}  // namespace rabbet::kernel
