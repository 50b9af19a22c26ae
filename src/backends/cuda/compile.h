#pragma once

#include "backends/cuda/program.h"
#include "plan/target.h"
#include "runtime/backend.h"

namespace rabbet::cuda {

// What code generation needs to know of a card, its driver and its libraries.
struct Setup {
  plan::Card card;
  bool has_blas = false, has_fft = false;
  bool has_branches = true;  // Whether the driver has branch nodes in CUDA graphs.
  // If set, this is called with the name of each library that the program has to do without.
  std::function<void(std::string_view library)> on_missing;
};

// Compiles a module to PTX and steps. A parameter that a result is aliased to is addressed through that result's area.
// Throws Unimplemented for what the back end lacks.
Program compile(const Module& optimized, const Setup& setup, const runtime::CompileOptions& options);

}  // namespace rabbet::cuda
