#pragma once

#include "ir/module.h"

namespace rabbet::formats {

// Aliases each donated parameter that has no alias yet to a free result in the same kind of memory. Pairs of the same
// type are made first, and then pairs with the same element type and number of elements.
void pair_donors(Module& module);

}  // namespace rabbet::formats
