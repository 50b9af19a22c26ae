#pragma once

#include "codegen/c/helpers.h"

// From kernel IR's values to those that C holds. A vector is padded to a power of two of lanes. A vector of I1 is a
// mask as wide as whatever was compared to make it, and is resized where it meets lanes of another width.

namespace rabbet::codegen::c {

// How a value crosses a call or the edge of a block, where a mask has to have one agreed width.
Kind passed_kind(Kind kind, const Helpers& helpers);
// `x` as `kind`, which differs from its own only if it is a mask.
Expression resized(const Expression& x, Kind kind, Helpers& helpers);

// Any instruction that only computes, loads or stores. An operand that is an epoch is ignored.
Expression spell(const kernel::Instruction& instruction, const Expressions& operands, Helpers& helpers);

}  // namespace rabbet::codegen::c
