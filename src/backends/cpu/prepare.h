#pragma once

#include "ir/graph.h"
#include "plan/target.h"

namespace rabbet::cpu {

// Rewrites the ops of an optimised graph that would make poor loop nests as they stand. Afterwards there is no
// SelectAndScatter, and convolutions have no padding or base dilation. The result depends on shapes and on `target`,
// never on the number of threads. With `shares_constants`, each large constant operand of a product is packed in a
// layout that other programs use too.
GraphPtr prepare(const GraphPtr& graph, const plan::Target& target, bool shares_constants = false);

}  // namespace rabbet::cpu
