#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "ir/type.h"

namespace rabbet::runtime {

// A part of a compiled program that is timed as one: fused ops, a call of other code, a loop or a branch.
struct Kernel {
  std::string name;
  std::vector<std::string> ops;  // That were fused into it.
  std::vector<Type> results;
  Location location;
  int64_t parent = -1;     // The loop or branch that runs it. Kernels are numbered in the order of the program.
  Dims inputs;             // The kernels beside it whose results it reads.
  int64_t live_bytes = 0;  // Of the workspace, while it runs.
  int64_t bytes = 0;       // That one call reads and writes, without the kernels within it.
};

// Without the kernels within it.
struct KernelTime {
  int64_t calls = 0;
  double seconds = 0;
};

}  // namespace rabbet::runtime
