#pragma once

#include "ir/op.h"
#include "kernel/code/builder.h"

// Ops on preds and integers. docs/accuracy.md lists the results that the specification leaves open.

namespace rabbet::kernel {

// The low bits of `x`, as many as `type` has, extended as an Element's are.
Val wrap(ElementType type, Val x);
// The same bits, with zeros above them.
Val low_bits(ElementType type, Val x);

// `y` is null for a unary op.
Val integer_op(Op op, ElementType type, Val x, Val y);

}  // namespace rabbet::kernel
