#pragma once

#include "kernel/lower/frame.h"

namespace rabbet::kernel {

// Runs the tiles of `nest` from `begin` to `end`, in the scratch memory of `worker`.
void lower_tiles(Frame& frame, const plan::Nest& nest, Val worker, Val begin, Val end);

}  // namespace rabbet::kernel
