#pragma once

#include <span>
#include <string>

#include "codegen/machine.h"
#include "kernel/code/program.h"

// A one-pass code generator for AVX2, which AVX-512 machines run too. It is for a program's first runs: it compiles in
// about a hundredth of LLVM's time, and its code runs a few times slower. LLVM's -O0 takes over half of the time of its
// -O1, because its quick instruction selector gives up on most vector instructions.
//
// Each value has a slot in the stack frame, and each instruction expands to a fixed template. The vector registers are
// a write-back cache of the slots, which is emptied wherever control flow joins. So a loop's %2 = %0 * %1 + %0, on 8
// lanes of F32, is:
//
//   vmovups ymm0, [rbp]
//   vmovups ymm1, [rbp + 32]
//   vmulps  ymm2, ymm0, ymm1       // This dies in its register, and is never stored.
//   vaddps  ymm3, ymm2, ymm0
//   vmovups [rbp + 96], ymm3
//
// Whatever has no vector template is done lane by lane in the general registers.

namespace rabbet::codegen::baseline {

bool serves(const Machine& machine);

// Whether the function takes and returns only integers and pointers, and so can be called from another generator's
// code. Any other function is compiled into each object that needs it.
bool has_plain_signature(const kernel::Function& function);

// False if the function has GPU or multiply-unit instructions. The functions that it calls are not checked.
bool can_compile(const kernel::Function& function);

// A relocatable object that defines `functions`, whose signatures are plain.
std::string compile(const kernel::Program& program, std::span<const int> functions);

}  // namespace rabbet::codegen::baseline
