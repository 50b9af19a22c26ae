#pragma once

#include "passes/expand/entries.h"

// Factorisations and solves in simpler ops: unrolled when small, and otherwise as loops over blocks.

namespace rabbet::passes {

Value expand_cholesky(Builder& builder, const Node& node);
Value expand_triangular_solve(Builder& builder, const Node& node);

// Overwrites the lower triangle of `a` with its Cholesky factor, and returns the numbers whose roots are its diagonal.
// They are positive if `a` is positive definite.
std::vector<Term> factor_cholesky(Entries& a);

// Neither operand may be empty.
Term triangular_solve(Term a, Term b, TriangularSolveAttrs attrs);

}  // namespace rabbet::passes
