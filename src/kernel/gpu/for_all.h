#pragma once

#include "kernel/gpu/kernel.h"

// A ForAll is one kernel. Each trip runs the whole body, loops and all, as a kernel of one block would. If those loops
// keep everything in registers, a trip has only one thread, and a block has many trips.

namespace rabbet::kernel::gpu {

Grid grid_of_for_all(const plan::ProgramPlan& program, const plan::Step& step);
// Each trip has step.trip_bytes of `workspaces`.
void lower_for_all(Kernel& kernel, Frame& frame, const plan::Step& step, plan::BufferId workspaces);

}  // namespace rabbet::kernel::gpu
