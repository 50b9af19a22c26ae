#pragma once

#include <optional>

#include "ir/builder.h"

namespace rabbet::formats {

// HLO and CHLO write a scan as a step on whole slices, (input, carry) -> (output, carry), which in general needs a
// loop. If the step only combines them element by element and may be reassociated, as in JAX's cumsum for a GPU, this
// gives the output and the last carry by an Op::Scan, which is faster and does not drift. `operands` are the input and
// the carry.
std::optional<Values> as_running_reduction(Builder& builder, const Graph& step, const Values& operands, ScanAttrs attrs,
                                           bool is_associative);

}  // namespace rabbet::formats
