#pragma once

#include <vector>

#include "ir/module.h"

namespace rabbet::replay {

// Turns constants into parameters that follow the others, and returns their values. Calls, loops and branches hand
// them down. The regions of reductions and the like keep theirs, as they can be given nothing but elements.
std::vector<Literal> make_constants_opaque(Module& module);

}  // namespace rabbet::replay
