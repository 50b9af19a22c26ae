#pragma once

#include "runtime/backend.h"

// Writes a library ahead of time. Its functions are planned (plans.h), and then one of three writers takes over:
//
//   native.cc     machine code by LLVM, with a host that the system's C++ compiler builds from src/support
//   portable.cc   one file of C, printed from kernel IR
//   wasm.cc       that file as clang compiles it, and a wrapper in JavaScript
//
// All three have the same header (header.h), and the same C for the functions that it declares (calls.h).

namespace rabbet::cpu {

// No file is replaced unless all can be.
void write_library(const runtime::Export& request, const runtime::CompileOptions& options);

}  // namespace rabbet::cpu
