#pragma once

#include "passes/batch/census.h"

// Cuts a batch into slices, for the trips of a ForAll.

namespace rabbet::passes {

// Nothing if slices would lose what the whole batch shares. `lane_bytes` is what one lane's state takes in a workspace.
std::optional<Slicing> choose_slicing(const Census& census, int64_t lanes, int64_t lane_bytes, const Core& core);

// Builds a ForAll over the slices of `separation`, and returns the whole results. `body` gets the number of the slice's
// first lane and `operands`, of which those that are `sliced_along` axis 0 may come already sliced.
Values for_all_slices(Builder& builder, const Slicing& slicing, const Values& operands, const Dims& sliced_along,
                      const Dims& result_axes, FunctionRef<Values(Builder&, Value start, const Values&)> body);

}  // namespace rabbet::passes
