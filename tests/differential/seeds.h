#pragma once

#include "differential/program.h"

namespace rabbet::differential {

// Fails the current test for each program that fails `check`. RABBET_TEST_SEEDS, if it is set, picks the programs.
void check_programs(uint64_t default_count, Check check, Program (*make)(uint64_t) = &generate);

}  // namespace rabbet::differential
