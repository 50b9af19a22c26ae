#pragma once

#include "ir/graph.h"
#include "plan/target.h"

namespace rabbet::cpu {

// Respells the ops of an optimised graph that would make poor loop nests as they stand. Afterwards there is no
// SelectAndScatter, and convolutions have no padding or base dilation. What it does depends on shapes and on `target`,
// never on the number of threads.
GraphPtr prepare(const GraphPtr& graph, const plan::Target& target);

}  // namespace rabbet::cpu
