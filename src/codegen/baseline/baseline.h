#pragma once

#include <span>
#include <string>

#include "codegen/machine.h"
#include "kernel/code/program.h"

// A one-pass code generator for AVX2 and AVX-512. It is for a program's first runs: it compiles in about a hundredth of
// LLVM's time, and its code seldom takes twice as long. LLVM's -O0 takes over half of the time of its -O1, because its
// quick instruction selector gives up on most vector instructions.
//
// Each value has a slot in the stack frame, which registers cache (registers.h), and each instruction expands to a
// fixed template. So a loop's %2 = %0 * %1 + %0, on 8 lanes of F32, is:
//
//   vmovups ymm0, [rbp]
//   vmovups ymm1, [rbp + 32]
//   vmulps  ymm2, ymm0, ymm1       // This dies in its register, and is never stored.
//   vaddps  ymm2, ymm2, ymm0
//   vmovups [rbp + 64], ymm2
//
// Whatever has no vector template is done lane by lane in the general registers.

namespace rabbet::codegen::baseline {

bool serves(const Machine& machine);

// Whether the function takes and returns only integers and pointers, and so can be called from another generator's
// code. Any other function is compiled into each object that needs it.
bool has_plain_signature(const kernel::Function& function);

// False if the function has instructions of a GPU, of AMX or of a multiply unit that the machine lacks. The functions
// that it calls are not checked.
bool can_compile(const kernel::Function& function, const Machine& machine);

// A relocatable object that defines `functions`, whose signatures are plain.
std::string compile(const kernel::Program& program, std::span<const int> functions, const Machine& machine);

}  // namespace rabbet::codegen::baseline
