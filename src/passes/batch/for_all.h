#pragma once

#include "passes/batch/census.h"

// Splits a batch into slices, one for each iteration of a parallel loop (ForAll).

namespace rabbet::passes {

// Returns nothing if slicing would not pay, as when the lanes share too much work or data. `lane_bytes` is what one
// lane's state takes in a workspace.
std::optional<Slicing> choose_slicing(const Census& census, int64_t lanes, int64_t lane_bytes, const Core& core);

// Builds a ForAll over the slices of `separation`, and returns the whole results. `body` gets the number of the slice's
// first lane and `operands`, of which those that are `sliced_along` axis 0 may come already sliced.
Values for_all_slices(Builder& builder, const Slicing& slicing, const Values& operands, const Dims& sliced_along,
                      const Dims& result_axes, FunctionRef<Values(Builder&, Value start, const Values&)> body);

}  // namespace rabbet::passes
