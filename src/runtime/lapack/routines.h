#pragma once

#include "runtime/custom_call.h"

namespace rabbet::runtime::lapack {

// Binds one of JAX's calls, such as lapack_dgetrf_ffi, to the system's LAPACK, which is loaded when first needed.
// Null for any other target.
std::unique_ptr<CustomCall> bind_routine(const Node& node);

}  // namespace rabbet::runtime::lapack
