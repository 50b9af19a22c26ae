#pragma once

#include <span>

#include "plan/fusion.h"
#include "plan/nest.h"

// Where subnormals are slow, a product at the default precision runs with the processor set to flush them to zero.
// Elementwise ops must keep them, so what is fused around the product decides where the mode changes:
//
//   a @ b                    a @ b + bias                exp(a) @ v
//
//   flushed:                 for each register tile:     The exp shares a loop with the
//     for each tile:           flushed:                  multiply-adds, so nothing is
//       sum the terms            sum the terms           flushed.
//       store                  add the bias, and store
//
// The choice is made before autotuning, so tuning cannot change a result's bits.

namespace rabbet::plan {

// `stage` must already be tiled and scheduled.
Flush choose_flush(const TiledStage& stage, std::span<const Placement> placements, const Target& target);

}  // namespace rabbet::plan
