#pragma once

#include "passes/batch/separation.h"

namespace rabbet::passes {

// A loop in which the lanes of a batch are proved to be independent.
struct BatchedLoop {
  const Separation& separation;
  int64_t lanes = 0;
  int64_t lane_bytes = 0;  // The size of one lane's state.
  int64_t copied = 0;      // How many elements of the state would be copied to the slices' workspaces.
};

// Runs each such loop as a ForAll over the slices that `choose` gives, if it gives any.
using SlicingRule = FunctionRef<std::optional<Slicing>(const BatchedLoop&)>;
GraphPtr slice_batched_loops(const GraphPtr& graph, SlicingRule choose);

}  // namespace rabbet::passes
