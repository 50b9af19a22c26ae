#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace rabbet::cpu {

// How many of the instructions that `work` runs on this thread would take a microcode assist on an Intel processor.
// It works on any x86-64 processor, and takes microseconds for each instruction.
int64_t count_assists(FunctionRef<void()> work);

}  // namespace rabbet::cpu
