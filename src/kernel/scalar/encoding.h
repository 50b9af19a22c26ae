#pragma once

#include "ir/attributes.h"
#include "kernel/code/builder.h"

// Converts between the encodings of float types and the F32 or F64 values that arithmetic works on.

namespace rabbet::kernel {

// Decodes a narrow float to an F32. A value of any other type is returned as it is.
Val decode(ElementType type, Val x);
// Rounds an F32 or F64 once, as encode_float does.
Val encode(ElementType type, Val x);
// The same, in fewer instructions, for the sum, difference, product or quotient of two decoded numbers.
Val encode_arithmetic_result(ElementType type, Val x);

// A signed integer that orders floats as IEEE 754's totalOrder does.
Val total_order_key(ElementType type, Val x);
Val reduce_precision(PrecisionAttrs attrs, ElementType type, Val x);

}  // namespace rabbet::kernel
