#pragma once

#include "base/function_ref.h"
#include "ir/graph.h"

namespace rabbet::passes {

struct Excerpt {
  GraphPtr graph;
  Values inputs;  // The values of the original that its parameters stand for.
};

// Extracts the subgraph that computes `results`. The parameters of `graph` and the results of nodes that are
// `is_outside` become its parameters, but splats stay constants.
Excerpt excerpt_of(const Graph& graph, const Values& results, FunctionRef<bool(const Node&)> is_outside);
// The nodes before `first` are outside.
Excerpt excerpt_of(const Graph& graph, const Values& results, int first = 0);

// Extracts the nodes that are used only to compute `results`, as far back as `may_join` allows, with the splats, iotas
// and broadcasts that they read. `uses` are the graph's use counts, and each entry of `results` accounts for one use.
// The time taken depends on the size of this cone, not of the graph.
Excerpt exclusive_cone(const Values& results, const std::vector<int>& uses, FunctionRef<bool(const Node&)> may_join);

// A graph whose last node is `node`, with a parameter for each operand.
GraphPtr holder_of(const Node& node);

}  // namespace rabbet::passes
