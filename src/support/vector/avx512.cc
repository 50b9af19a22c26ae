#ifdef __x86_64__

#include "support/vector/avx512.h"

constinit const rabbet::support::Routines rabbet::support::kAvx512Routines = avx512::kRoutines;

#endif
