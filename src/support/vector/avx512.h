#pragma once

#define RABBET_LEVEL avx512
#define RABBET_VECTOR_BYTES 64
#include "support/vector/level.h"

RABBET_BEGIN_TARGET("avx512f,avx512vl,avx512dq,avx512bw,avx2,fma,bmi,bmi2,popcnt")
#include "support/vector/routines.h"
RABBET_END_TARGET
