#pragma once

#include "kernel/lower/frame.h"

namespace rabbet::kernel {

// The fields of the nest's support::KeptPack, if it has one.
struct KeptPack {
  Val data, state;
};

// Runs `block` for the tiles of `nest` from `begin` to `end`, in the scratch memory of `worker`.
void lower_tiles(Frame& frame, const plan::Nest& nest, const plan::Block& block, KeptPack kept, Val worker, Val begin,
                 Val end);
Val count_tiles(Procedure& procedure, const plan::Nest& nest);

}  // namespace rabbet::kernel
