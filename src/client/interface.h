#pragma once

#include <vector>

#include "ir/module.h"

// How a caller wants to pass a module's arrays.

namespace rabbet::client {

// Axes from minor to major, for each parameter and then each result. An empty one is row-major.
using Layouts = std::vector<Dims>;

// Throws InvalidArgument unless `layout` suits `type`.
void check_layout(const Type& type, const Dims& layout);
// The axes in the order that they lie in memory.
Dims memory_order(const Type& type, const Dims& layout);

// `module` on row-major arrays that have the same bytes as its own would in `layouts`.
Module with_layouts(Module module, const Layouts& layouts);
// Each of `donors` gives its memory to the first result that has its type and layout, and no other parameter does.
Module with_donors(Module module, const Dims& donors, const Layouts& layouts);

}  // namespace rabbet::client
