#ifdef __x86_64__

#define RABBET_ROUTINES "support/algebra/table.h"
#include "support/vector/avx2.h"

constinit const rabbet::support::AlgebraRoutines rabbet::support::kAvx2Algebra = avx2::algebra::kRoutines;

#endif
