#ifdef __x86_64__

#include "support/vector/avx2.h"

constinit const rabbet::support::Routines rabbet::support::kAvx2Routines = avx2::kRoutines;

#endif
