#pragma once

#include "backends/cuda/driver/abi.h"

// The part of cuFFT's interface that Rabbet uses. tests/cuda/abi_test.cc checks each line against cufft.h.

namespace rabbet::cuda::abi {

using FftPlan = int;
struct Complex64;
struct Complex128;

enum class FftStatus : int { Success = 0, AllocationFailed = 2, InvalidSize = 8, NotSupported = 16 };
enum class FftType : int { C64 = 0x29, C128 = 0x69 };

inline constexpr int kForward = -1, kInverse = 1;

}  // namespace rabbet::cuda::abi

// Rabbet's name, the symbol, and the parameters.
#define RABBET_FFT_CALLS(X)                                                                                      \
  X(get_version, cufftGetVersion, int*)                                                                          \
  X(create, cufftCreate, abi::FftPlan*)                                                                          \
  X(destroy, cufftDestroy, abi::FftPlan)                                                                         \
  X(set_auto_allocation, cufftSetAutoAllocation, abi::FftPlan, int)                                              \
  X(make_plan, cufftMakePlanMany64, abi::FftPlan, int, long long*, long long*, long long, long long, long long*, \
    long long, long long, abi::FftType, long long, size_t*)                                                      \
  X(set_work_area, cufftSetWorkArea, abi::FftPlan, void*)                                                        \
  X(set_stream, cufftSetStream, abi::FftPlan, abi::Stream*)                                                      \
  X(transform_c64, cufftExecC2C, abi::FftPlan, abi::Complex64*, abi::Complex64*, int)                            \
  X(transform_c128, cufftExecZ2Z, abi::FftPlan, abi::Complex128*, abi::Complex128*, int)
