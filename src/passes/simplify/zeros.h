#pragma once

#include "base/function_ref.h"
#include "ir/graph.h"

// Adding +0 changes one float only, -0, and gradients add a great many zeros. So it pays to know where no -0 can be.

namespace rabbet::passes {

// Whether no element of `value` is -0. `known` says the same of its node's operands.
bool infer_no_minus_zero(Value value, FunctionRef<bool(Value)> known);

// Whether a loop's body only adds to a carry, which then has no -0 unless it starts with one.
bool accumulates(const Graph& body, size_t carry);

}  // namespace rabbet::passes
