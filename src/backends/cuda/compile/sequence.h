#pragma once

#include "backends/cuda/compile.h"
#include "kernel/lower/lower.h"

namespace rabbet::cuda {

// The steps that carry out `plan`. Their kernels go to `lowered`, and the plan gets more buffers in its workspace.
Steps sequence(const Module& module, plan::ProgramPlan& plan, const Setup& setup, kernel::Lowered& lowered);

}  // namespace rabbet::cuda
