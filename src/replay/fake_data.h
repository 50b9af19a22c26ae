#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

// Made-up arrays, which depend on nothing but their types and the seed.

namespace rabbet::replay {

// Floats lie between -1 and 1, and integers from 0 to 99.
Literal fake_array(const Type& type, uint64_t seed);
// One for each parameter. Integers that may become indices are in range.
std::vector<Literal> fake_arguments(const Graph& graph, uint64_t seed);

}  // namespace rabbet::replay
