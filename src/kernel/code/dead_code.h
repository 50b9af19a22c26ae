#pragma once

#include "kernel/code/program.h"

namespace rabbet::kernel {

// Keeps what an effect or the result depends on. Loops and branches lose the values that they carry or yield for
// nothing, and go altogether once nothing in them is left.
void remove_dead_code(Function& function);

}  // namespace rabbet::kernel
