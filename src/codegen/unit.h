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

// In instructions, with a few for what any function costs.
int64_t size_of(const kernel::Function& function);

// For each function, whether the baseline compiler can make all that a call of it runs, up to any call with a plain
// signature.
std::vector<bool> suit_baseline(const kernel::Program& program);

// Divides a program for `threads` threads, with the units that take longest first.
std::vector<Unit> divide(const kernel::Program& program, int threads, bool has_baseline = false);

}  // namespace rabbet::codegen
