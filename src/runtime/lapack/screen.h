#pragma once

#include "runtime/custom_call.h"

namespace rabbet::runtime::lapack {

// LAPACK's iterative routines (SVD, eigenvalues, Schur forms) may never end on a matrix that is not finite, and
// jaxlib's handlers pass them anything. If `node` calls such a routine, this wraps `handler` so that it gets zeros in
// place of each such matrix. That matrix is then marked as failed, which JAX turns into NaNs. For any other call, this
// returns `handler` itself.
std::unique_ptr<CustomCall> screen(const Node& node, std::unique_ptr<CustomCall> handler);

}  // namespace rabbet::runtime::lapack
