#pragma once

#include "support/algebra/cholesky.h"
#include "support/algebra/lu.h"
#include "support/algebra/qr.h"
#include "support/algebra/spectrum.h"
#include "support/algebra/triangular_solve.h"
#include "support/algebra/tridiagonal_solve.h"

// All of these are templates, so an exported library compiles only the ones that it names.
