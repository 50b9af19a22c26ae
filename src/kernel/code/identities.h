#pragma once

#include "kernel/code/builder.h"

// Algebraic simplifications that change no bit of a result, NaN payloads apart. Each gives a simpler value, or null.

namespace rabbet::kernel {

// The operands have equal lanes, and a constant operand of a commutative opcode comes second. A scalar result stands
// for a splat.
Val simplify(Opcode opcode, Val a, Val b, Val c);
Val simplify_conversion(Opcode opcode, Val x, Scalar to);

}  // namespace rabbet::kernel
