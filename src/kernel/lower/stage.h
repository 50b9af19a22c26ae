#pragma once

#include "kernel/lower/frame.h"
#include "plan/nest.h"

namespace rabbet::kernel {

// Whether the stage's outputs are tiny, and its loops so fully unrolled that the outputs can stay in registers.
bool stays_in_registers(const plan::TiledStage& stage);

// Runs `stage` over one tile, or over a `share` of it. Its outputs must already have memory, unless they are to stay
// `in_registers`. `region` is the plan of its root's region, if that is not lanewise.
void lower_stage(Frame& frame, const plan::TiledStage& stage, const plan::TileSchedule& tile, const Point& origin,
                 bool in_registers, const plan::Plan* region, const plan::Share& share = {});

}  // namespace rabbet::kernel
