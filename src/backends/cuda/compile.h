#pragma once

#include "backends/cuda/program.h"
#include "plan/target.h"
#include "runtime/backend.h"

namespace rabbet::cuda {

// What code generation needs to know of a card, its driver and its libraries.
struct Setup {
  plan::Card card;
  bool has_blas = false, has_fft = false;
  bool has_branches = true;  // In graphs.
  // If set, it is told the name of each library that the program has to do without.
  void (*on_missing)(std::string_view library) = nullptr;
};

// A parameter that a result is aliased to is named by that result's area. Throws Unimplemented for what it lacks.
Program compile(const Module& optimized, const Setup& setup, const runtime::CompileOptions& options);

}  // namespace rabbet::cuda
