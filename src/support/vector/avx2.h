#pragma once

#define RABBET_LEVEL avx2
#define RABBET_VECTOR_BYTES 32
#include "support/vector/level.h"

RABBET_BEGIN_TARGET("avx2,fma,bmi,bmi2,popcnt")
#include "support/vector/routines.h"
RABBET_END_TARGET
