#pragma once

#include "kernel/gpu/kernel.h"

namespace rabbet::kernel::gpu {

// Lowers one block's part of `stage`, as its ThreadMap says. `region` is the plan of its root's region, if that is not
// lanewise.
void map_stage(Kernel& kernel, Frame& frame, const plan::TiledStage& stage, const plan::Plan* region);

// The cases of map_stage, for the ThreadMap kinds Teams, Squares, Atomics and Runs.
void map_teams(Kernel& kernel, Frame& frame, const plan::TiledStage& stage);
void map_squares(Kernel& kernel, Frame& frame, const plan::TiledStage& stage);
void update_atomically(Frame& frame, const plan::Stage& scatter, const Point& point);
void update_run(Frame& frame, const plan::Stage& scatter, const Point& point);

}  // namespace rabbet::kernel::gpu
