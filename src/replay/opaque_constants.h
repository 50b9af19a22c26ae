#pragma once

#include <vector>

#include "ir/module.h"

namespace rabbet::replay {

// Turns constants into trailing parameters, so that nothing folds, and returns their values. Calls, loops and branches
// pass them down. The regions of reductions and the like keep their constants, as they can take only elements.
std::vector<Literal> make_constants_opaque(Module& module);

}  // namespace rabbet::replay
