#pragma once

#include "ir/graph.h"

namespace rabbet::replay {

struct Excerpt {
  GraphPtr graph;
  Values inputs;  // The values of the original that its parameters stand for.
};

// What computes `results` of `graph` from its parameters and the nodes before `first`. Splats stay constants.
Excerpt excerpt_of(const Graph& graph, const Values& results, int first = 0);

}  // namespace rabbet::replay
