#pragma once

#include "differential/program.h"

namespace rabbet::differential {

struct Seeds {
  uint64_t first = 0;
  uint64_t count = 0;
};

// Those that RABBET_TEST_SEEDS names, or else the first `default_count`.
Seeds chosen_seeds(uint64_t default_count);

// Fails the current test for each program of the chosen seeds that fails `check`.
void check_programs(uint64_t default_count, Check check, Program (*make)(uint64_t) = &generate);

}  // namespace rabbet::differential
