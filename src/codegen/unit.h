#pragma once

#include <vector>

#include "codegen/codegen.h"

namespace rabbet::codegen {

enum class Effort : uint8_t {
  Baseline,  // Without LLVM.
  Quick,
  Full,
};

// The functions of a program that go into one object.
struct Unit {
  std::vector<int> functions;
  Effort effort = Effort::Full;
  int64_t size = 0;  // In instructions.
};

// The function's size in instructions, plus a few for the fixed cost of any function.
int64_t size_of(const kernel::Function& function);

// For each function, whether the baseline generator can compile it and everything that it calls. Callees with plain
// signatures do not count, as LLVM can compile those separately.
std::vector<bool> suit_baseline(const kernel::Program& program, const Machine& machine);

// Divides a program into units to compile on `threads` threads, with the units that take longest first.
// `for_baseline` is the machine, if the baseline generator is to take the provisional functions that it can.
std::vector<Unit> divide(const kernel::Program& program, int threads, const Machine* for_baseline = nullptr);

}  // namespace rabbet::codegen
