#pragma once

#include "support/vector/fft_pass.h"
#include "support/vector/fft_untangle.h"
#include "support/vector/sort_rows.h"
#include "support/vector/top_k.h"

namespace rabbet::support::RABBET_LEVEL {

inline constexpr Routines kRoutines = {sort, top_k, fft_pass, fft_untangle};

}  // namespace rabbet::support::RABBET_LEVEL
