#pragma once

#include "base/function_ref.h"
#include "ir/graph.h"

namespace rabbet::passes {

struct Excerpt {
  GraphPtr graph;
  Values inputs;  // The values of the original that its parameters stand for.
};

// What computes `results` of `graph` from its parameters and the results of the nodes that are outside. Splats stay
// constants.
Excerpt excerpt_of(const Graph& graph, const Values& results, FunctionRef<bool(const Node&)> is_outside);
// The nodes before `first` are outside.
Excerpt excerpt_of(const Graph& graph, const Values& results, int first = 0);

// The nodes that serve nothing but `results`, as far back as `may_join` allows, and the constants, iotas and broadcasts
// that they read. `uses` are the graph's, and each entry of `results` accounts for one. It takes time for the cone
// alone.
Excerpt exclusive_cone(const Values& results, const std::vector<int>& uses, FunctionRef<bool(const Node&)> may_join);

// A graph whose last node is `node`, with a parameter for each operand.
GraphPtr holder_of(const Node& node);

}  // namespace rabbet::passes
