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

// The argument for a function that cannot tell a subnormal from zero, as exp cannot.
Val without_subnormals(Val x);
// Calls a function that gives a subnormal back unchanged, as sin does.
Val pass_subnormals(Val (*function)(Val), Val x);

}  // namespace rabbet::kernel
