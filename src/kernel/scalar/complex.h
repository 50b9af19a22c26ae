#pragma once

#include "kernel/code/operators.h"
#include "kernel/scalar/element.h"

// Complex arithmetic, on parts that are F32 or F64.

namespace rabbet::kernel {

inline Element operator-(Element z) { return {-z.real, -z.imag}; }
inline Element operator+(Element a, Element b) { return {a.real + b.real, a.imag + b.imag}; }
inline Element operator-(Element a, Element b) { return {a.real - b.real, a.imag - b.imag}; }
// Each product and sum is rounded.
Element operator*(Element a, Element b);
// Overflows only if the result does, and treats zeros and infinities as C does.
Element operator/(Element a, Element b);
Val modulus(Element z);

Element resize_parts(Element z, Scalar to);
// The larger magnitude of the two parts; unspecified if one is a NaN.
Val larger_part(Element z);

// Any op that is approximated for complex numbers, other than division and abs. `y` is null for a unary op.
Element complex_function(Op op, Element x, Element y);

}  // namespace rabbet::kernel
