#pragma once

#include "backends/cuda/blas/abi.h"
#include "backends/cuda/driver/gpu.h"

namespace rabbet::cuda {

namespace abi {
Error error_of(const char* symbol, BlasStatus status);
}  // namespace abi

struct Blas {
  Library library;
#define RABBET_CALL(name, symbol, ...) Call<abi::BlasStatus, __VA_ARGS__> name{library, #symbol};
  RABBET_BLAS_CALLS(RABBET_CALL)
#undef RABBET_CALL
};

// Throws Unimplemented if no cuBLASLt that suits the driver is installed.
const Blas& blas();
// Zero if no such cuBLASLt is installed.
int64_t blas_version();

// Needs an Access to `gpu`.
abi::Blas* blas_handle(Gpu& gpu);

}  // namespace rabbet::cuda
