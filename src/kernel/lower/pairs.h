#pragma once

#include "kernel/scalar/element.h"

// Complex numbers are computed as a vector of real parts and one of imaginary parts, but are pairs in memory. For
// y = a + s * b, pulling the parts apart and putting them back together takes more instructions than the arithmetic:
//
//   a.re = even lanes of a, a.im = odd lanes of a, ...    y = interleave(a.re + s * b.re, a.im + s * b.im)
//
// So a store tries to rebuild its value on the pairs themselves, here as y = a + s * b in twice the lanes. The bits are
// the same, and the builder drops the parts if nothing else uses them.

namespace rabbet::kernel {

// The parts of `z`, which has `lanes`, in alternate lanes of one vector. Null if that would save no shuffles.
Val as_pairs(Element z, int lanes);

}  // namespace rabbet::kernel
