#pragma once

#include <vector>

#include "codegen/codegen.h"

namespace rabbet::codegen {

enum class Effort : uint8_t { Quick, Full };

// The functions of a program that go into one object.
struct Unit {
  std::vector<int> functions;
  Effort effort = Effort::Full;
  int64_t size = 0;  // In instructions.
};

// Divides a program for `threads` threads, with the units that take longest first.
std::vector<Unit> divide(const kernel::Program& program, int threads);

}  // namespace rabbet::codegen
