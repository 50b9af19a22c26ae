#pragma once

#include "ir/graph.h"
#include "plan/target.h"

namespace rabbet::cpu {

// Decomposes the ops of an optimised graph that would make poor loop nests as they stand. Afterwards there is no
// SelectAndScatter, and convolutions have no padding or base dilation. What it does depends on shapes and on `target`,
// never on the number of threads. If it `shares_constants` with other programs, it packs each large constant of a
// product just as they do.
GraphPtr prepare(const GraphPtr& graph, const plan::Target& target, bool shares_constants = false);

}  // namespace rabbet::cpu
