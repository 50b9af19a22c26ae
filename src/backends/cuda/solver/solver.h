#pragma once

#include <span>

#include "backends/cuda/driver/gpu.h"
#include "backends/cuda/program.h"
#include "backends/cuda/solver/abi.h"

namespace rabbet::cuda {

namespace abi {
Error error_of(const char* symbol, SolverStatus status);
}  // namespace abi

// Zero if no cuSOLVER that suits the driver is installed, or if it is older than that of CUDA 12.6.2.
int64_t solver_version();

// How many bytes of scratch, at any address, a factorisation needs. This takes its own Access.
int64_t scratch_for(Gpu& gpu, const Factorisation& factorisation);
// `arrays` are the addresses of Factorisation::arrays. This waits for the work.
void factorise(Gpu& gpu, const Factorisation& factorisation, std::span<const abi::Address> arrays, abi::Address scratch,
               Queue& queue);

}  // namespace rabbet::cuda
