#pragma once

#include "ir/builder.h"

namespace rabbet {

// Builds a loop that applies `step` to a counter and the state `trips` times, and returns the last state. If `test` is
// given, it is a predicate on the first values of the state, and the loop ends early once that is false.
Values counted_loop(Builder& builder, int64_t trips, const Values& state,
                    FunctionRef<Values(Builder& body, Value counter, const Values& state)> step,
                    const Graph* test = nullptr);

}  // namespace rabbet
