#pragma once

#include "backends/cuda/program.h"
#include "runtime/backend.h"

namespace rabbet::cuda {

// Asks NVIDIA's libraries how they would run each product and transform, and gives those their scratch at the end of
// the workspace, which is the area numbered `workspace`. Returns false if there was no memory to time all that
// `options` ask for. Throws Unimplemented if a library cannot do one of them.
bool choose_methods(Program& program, int64_t workspace, const runtime::CompileOptions& options);

}  // namespace rabbet::cuda
