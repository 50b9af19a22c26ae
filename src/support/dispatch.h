#pragma once

#include <cstdint>

#include "support/context.h"

// The routines are compiled once for each level of vector instructions, and the machine picks at run time.

namespace rabbet::support {

enum class Level : uint8_t { Baseline, Avx2, Avx512 };

struct Routines {
  Routine sort, top_k, fft_pass, fft_untangle;
};

// Null if this machine lacks the level.
const Routines* routines_at(Level level);

extern const Routines kBaselineRoutines, kAvx2Routines, kAvx512Routines;

}  // namespace rabbet::support
