#pragma once

#include "backends/cuda/graphs/cluster.h"
#include "runtime/backend.h"

namespace rabbet::cuda {

// The products of `program` must have their methods already (see choose_methods).
std::unique_ptr<runtime::Executable> load_program(Program program, const GraphSupport& support,
                                                  bool is_provisional = false);

}  // namespace rabbet::cuda
