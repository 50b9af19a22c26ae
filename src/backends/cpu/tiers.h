#pragma once

#include "codegen/machine.h"
#include "kernel/code/program.h"
#include "runtime/backend.h"

// JIT tiering: how much a program is optimised for its first runs. Most of what a script compiles runs once, so the aim
// is the shortest time to the first result. For a function of 200 instructions, the estimates are:
//
//   tier       compiling   running     So it pays for a function that takes
//   Bytecode   0.02 ms     60 times    under 1 µs
//   Quick      0.1 ms      3 times     under 4 ms
//   Full       8 ms        1
//
// All tiers start from the same kernel IR, and so give the same bits. upgrade.h says when Full code takes over.

namespace rabbet::cpu {

enum class Tier : uint8_t {
  Bytecode,  // No function is compiled.
  Quick,     // Some or all are compiled by the baseline compiler, or where there is none by LLVM's -O0.
  Full,
};

// If it chooses Quick, it sets `is_provisional` on the functions that are to be compiled quickly.
Tier choose_first_tier(kernel::Program& program, const codegen::Machine& machine, runtime::Tiering tiering);

// Estimates the time to compile the Full tier on one core.
double seconds_to_compile(const kernel::Program& program);

}  // namespace rabbet::cpu
