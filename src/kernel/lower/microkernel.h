#pragma once

#include "kernel/lower/frame.h"

namespace rabbet::kernel {

// Calls the microkernel of `call`, whose indices are already the procedure's. All the GEMMs of a program that have the
// same register tile share one such function.
void call_microkernel(Frame& frame, const plan::TiledStage& gemm, const plan::Multiply& call);

}  // namespace rabbet::kernel
