#pragma once

#include "ir/term.h"

// Factorisations and solves of matrices of up to kSmallMatrix rows, fully unrolled into elementwise ops on their
// entries. No operand may be empty.

namespace rabbet::passes {

// The lower factor, from the lower triangle. Its last entry is NaN, or zero, unless the matrix is positive definite.
Term cholesky_of_entries(Term matrices);

// Solves a x = b, reading only the one triangle of `a`. There may be any number of columns in `b`.
Term solve_by_entries(Term a, Term b, bool lower, bool unit_diagonal);

// The results of an Lu. The matrices must be real.
Values lu_of_entries(Term matrices);

}  // namespace rabbet::passes
