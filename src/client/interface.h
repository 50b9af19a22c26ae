#pragma once

#include <vector>

#include "ir/module.h"

// Adapts a module to its caller's calling convention: array layouts and donation.

namespace rabbet::client {

// Axes from minor to major, for each parameter and then each result. An empty one is row-major.
using Layouts = std::vector<Dims>;

// Throws InvalidArgument unless `layout` suits `type`.
void check_layout(const Type& type, const Dims& layout);
// The axes from major to minor.
Dims memory_order(const Type& type, const Dims& layout);

// Wraps `module` in transposes, so that its row-major parameters and results hold the original arrays in `layouts`. For
// example, an f32[2,3] parameter with layout {0,1} becomes an f32[3,2] that is transposed on entry.
Module with_layouts(Module module, const Layouts& layouts);
// Replaces the module's aliases. Each parameter in `donors` is aliased to the first free result of its type and layout.
Module with_donors(Module module, const Dims& donors, const Layouts& layouts);

}  // namespace rabbet::client
