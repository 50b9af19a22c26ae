#pragma once

#include "ir/builder.h"

namespace rabbet {

// Builds a loop that applies `step` to a counter and the state `trips` times, and returns the last state. It ends
// early if there is a `test`, of the first values of the state, and that fails.
Values counted_loop(Builder& builder, int64_t trips, const Values& state,
                    FunctionRef<Values(Builder& body, Value counter, const Values& state)> step,
                    const Graph* test = nullptr);

}  // namespace rabbet
