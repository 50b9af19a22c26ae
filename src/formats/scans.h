#pragma once

#include <optional>

#include "ir/builder.h"

namespace rabbet::formats {

// HLO and CHLO write a scan as a step on whole slices, (input, carry) -> (output, carry), which in general needs a
// loop. If the step is one elementwise combiner that may be reassociated, as in JAX's cumsum for a GPU, this builds an
// Op::Scan instead, which is faster and accumulates less rounding error. `operands` are the input and the initial
// carry. Returns the output and the final carry, or nothing if the step has another form.
std::optional<Values> as_running_reduction(Builder& builder, const Graph& step, const Values& operands, ScanAttrs attrs,
                                           bool is_associative);

}  // namespace rabbet::formats
