#pragma once

#include "backends/cpu/export/library.h"
#include "codegen/machine.h"
#include "runtime/backend.h"

// Each writer generates the code of a planned library, and returns all its files except the weights file.

namespace rabbet::cpu {

struct File {
  std::string name, bytes;
};

// The library, its header and its CMake package. Throws Unimplemented if a program calls anything but LAPACK.
std::vector<File> write_native(Library& library, const codegen::Machine& machine,
                               const runtime::CompileOptions& options, bool is_shared);

// NAME.c and NAME.h. It sets `stack_bytes` to the estimate that the header gives.
std::vector<File> write_portable(Library& library, const plan::Target& target, int64_t* stack_bytes = nullptr);

// NAME.wasm, NAME.mjs and NAME.d.mts.
std::vector<File> write_wasm(Library& library, const plan::Target& target);

}  // namespace rabbet::cpu
