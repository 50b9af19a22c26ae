#pragma once

#include "kernel/scalar/floats.h"

// The exactly rounded ops for which Intel's processors take a microcode assist if an operand or the result is
// subnormal. Each of these is the plain instruction, unless the program avoids assists. Then it gives the same bits
// from instructions that see only normal numbers. Sums, comparisons and conversions need no such care.

namespace rabbet::kernel {

bool avoids_assists(Val x);

Val multiply(Val a, Val b);
Val divide(Val a, Val b);
Val square_root(Val x);
Val fused_multiply_add(Val a, Val b, Val c);

// `x`, with subnormals made zero if the program avoids assists. It is for a function such as exp, whose result is the
// same either way.
Val without_subnormals(Val x);
// Calls a function that returns a subnormal unchanged, as sin does. Subnormals bypass it if assists are avoided.
Val pass_subnormals(Val (*function)(Val), Val x);

// What a loop should carry in place of `next`, which has the same bits. Rounding stops a decaying recurrence short of
// zero, since 0.9 times 4 units of the least subnormal rounds to 4 again, and each trip would then wait for the slow
// arithmetic of the last. This branches to `current` if the two are equal, so that the processor predicts the value and
// runs ahead.
Val predict_unchanged(Val current, Val next);

}  // namespace rabbet::kernel
