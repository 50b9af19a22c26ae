#pragma once

#include "runtime/custom_call.h"
#include "support/lapack.h"

namespace rabbet::runtime::lapack {

struct Invocation {
  std::string symbol;
  support::LapackRoutine routine;
  support::LapackCall call;
};

// These bind one of JAX's custom calls, such as lapack_dgetrf_ffi, to the system's LAPACK, which is loaded when first
// needed. They return nothing for any other target.
std::optional<Invocation> invocation_of(const Node& node);
std::unique_ptr<CustomCall> bind_routine(const Node& node);

// The arrays of a call of a routine that must be given only finite matrices, or nothing for any other call. It needs
// no LAPACK, and so leaves out the routine's arguments.
std::optional<support::LapackCall> iterative_call_of(const Node& node);

}  // namespace rabbet::runtime::lapack
