#pragma once

#include "runtime/custom_call.h"

namespace rabbet::runtime::lapack {

// LAPACK's iterative routines (SVD, eigenvalues, Schur forms) may never end on a matrix that is not finite, and
// jaxlib's handlers pass them anything. If `node` calls such a routine, the result shows `handler` zeros in place of
// each such matrix, and then marks that matrix as failed, which JAX turns into NaNs. Otherwise it is `handler` itself.
std::unique_ptr<CustomCall> screen(const Node& node, std::unique_ptr<CustomCall> handler);

}  // namespace rabbet::runtime::lapack
