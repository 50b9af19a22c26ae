#include "support/algebra/table.h"

constinit const rabbet::support::AlgebraRoutines rabbet::support::kBaselineAlgebra = baseline::algebra::kRoutines;
