#pragma once

#include "codegen/c/helpers.h"

// Maps kernel IR's values to C's. A vector is padded to a power of two of lanes. A vector of I1 becomes an integer mask
// as wide as the values that were compared, and is resized where it meets lanes of another width.

namespace rabbet::codegen::c {

// The kind in which a value is passed to a function or between blocks, where a mask needs one fixed width.
Kind passed_kind(Kind kind, const Helpers& helpers);
// Converts a mask `x` to the lane width of `kind`. Any other value already has that kind.
Expression resized(const Expression& x, Kind kind, Helpers& helpers);

// The C expression for an instruction that only computes, loads or stores. Epoch operands, which order loads, are
// ignored.
Expression spell(const kernel::Instruction& instruction, const Expressions& operands, Helpers& helpers);

}  // namespace rabbet::codegen::c
