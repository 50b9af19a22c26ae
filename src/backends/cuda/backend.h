#pragma once

#include <memory>

#include "runtime/backend.h"

namespace rabbet::cuda {

// The back end for NVIDIA's GPUs. compile.h turns a module into PTX and a list of steps (program.h), graphs/ groups the
// steps into CUDA graphs, and run.h launches them.
//
// It looks for the driver only when it is given a module, and throws Unimplemented if there is none.
std::unique_ptr<runtime::Backend> make_backend();

}  // namespace rabbet::cuda
