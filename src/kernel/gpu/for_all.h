#pragma once

#include "kernel/gpu/kernel.h"

// A ForAll becomes one kernel. Each iteration (trip) runs the whole body, with its loops, as a one-block kernel would.
// If those loops keep everything in registers, an iteration gets a single thread, and a block runs many iterations.

namespace rabbet::kernel::gpu {

Grid grid_of_for_all(const plan::ProgramPlan& program, const plan::Step& step);
// Each iteration gets `step.trip_bytes` bytes of the buffer `workspaces`.
void lower_for_all(Kernel& kernel, Frame& frame, const plan::Step& step, plan::BufferId workspaces);

}  // namespace rabbet::kernel::gpu
