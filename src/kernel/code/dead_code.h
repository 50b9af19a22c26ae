#pragma once

#include "kernel/code/program.h"

namespace rabbet::kernel {

// Dead code elimination. It keeps only what an effect or the function's result depends on. Loops and branches lose
// their unused carries and results, and are removed once nothing in them is left.
void remove_dead_code(Function& function);

}  // namespace rabbet::kernel
