#pragma once

#include <optional>

#include "ir/graph.h"

namespace rabbet {

// Arithmetic as XLA's cost analysis counts it: a multiply-add is two flops.
struct Cost {
  double flops = 0;
  double transcendentals = 0;
  double bytes_accessed = 0;
};

// The cost of one run of a node or graph. A loop's body counts once, and a case counts as its costliest branch.
Cost cost_of(const Node& node);
Cost cost_of(const Graph& graph);

// How often a while loop runs, if it counts an integer from a constant to a constant in constant steps.
std::optional<int64_t> trip_count(const Node& loop);

}  // namespace rabbet
