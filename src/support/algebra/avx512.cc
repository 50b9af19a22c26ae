#ifdef __x86_64__

#define RABBET_ROUTINES "support/algebra/table.h"
#include "support/vector/avx512.h"

constinit const rabbet::support::AlgebraRoutines rabbet::support::kAvx512Algebra = avx512::algebra::kRoutines;

#endif
