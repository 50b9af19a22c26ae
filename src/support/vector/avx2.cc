#ifdef __x86_64__

#define RABBET_LEVEL avx2
#define RABBET_VECTOR_BYTES 32
#include "support/vector/level.h"

RABBET_BEGIN_TARGET("avx2,fma,bmi,bmi2,popcnt")
#include "support/vector/routines.h"
RABBET_END_TARGET

constinit const rabbet::support::Routines rabbet::support::kAvx2Routines = avx2::kRoutines;

#endif
