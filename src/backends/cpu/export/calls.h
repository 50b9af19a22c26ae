#pragma once

#include <string>

#include "backends/cpu/export/library.h"

// The definitions of a library's functions, in C that is also C++. Each checks that it can run, gathers its arrays, and
// calls its one program or walks its batch:
//
//   static void rabbet_program_0(void *const *arrays, size_t first, char *workspace, bool may_use_threads) {
//     const uint64_t buffers[] = {(uintptr_t)arrays[0] + first * 512, (uintptr_t)rabbet_weights + 0, ...};
//     ...                                                     // The slice's `launch`.
//   }
//   int model_run(size_t count, const float p0[][128], float p1[][384], void *workspace) { ... }

namespace rabbet::cpu {

// Expressions of the host's, which may be left empty.
struct CallHooks {
  std::string is_supported;  // Whether this processor can run the code.
  std::string share;         // As in support/portable/batch.h.
};

// The host has to define COPY as memcpy, and `rabbet_weights` unless they are in a file. If they are, this defines
// `int rabbet_take_weights(bytes, size)`, which returns one of the header's codes.
std::string calls_text(const Library& library, const CallHooks& hooks);

bool needs_workspace(const Function& function);
// What any call may take, with the room to align it.
int64_t workspace_bytes(const Library& library);

// What to throw for a custom call that a library cannot make.
Error refusal_of_custom_call(const Node& node);

}  // namespace rabbet::cpu
