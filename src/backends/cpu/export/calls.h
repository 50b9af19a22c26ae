#pragma once

#include <string>

#include "backends/cpu/export/library.h"

// Generates the definitions of a library's functions, in C that is also C++. Each checks that it can run, gathers its
// arrays, and either calls its one program or runs its batch in slices:
//
//   static void rabbet_program_0(void *const *arrays, size_t first, char *workspace, bool may_use_threads) {
//     const uint64_t buffers[] = {(uintptr_t)arrays[0] + first * 512, (uintptr_t)rabbet_weights + 0, ...};
//     ...                                                     // The slice's `launch`.
//   }
//   int model_run(size_t count, const float p0[][128], float p1[][384], void *workspace) { ... }

namespace rabbet::cpu {

// C expressions that the surrounding host code supplies. Either may be empty.
struct CallHooks {
  std::string is_supported;  // Whether this processor can run the code.
  std::string share;         // As in support/portable/batch.h.
};

// The host code must define COPY as memcpy, and `rabbet_weights` unless the weights are in a file. If they are, this
// text defines `int rabbet_take_weights(bytes, size)`, which returns one of the header's codes.
std::string calls_text(const Library& library, const CallHooks& hooks);

bool needs_workspace(const Function& function);
// The largest workspace that any call needs, plus room to align it.
int64_t workspace_bytes(const Library& library);

// What to throw for a custom call that a library cannot make.
Error refusal_of_custom_call(const Node& node);

}  // namespace rabbet::cpu
