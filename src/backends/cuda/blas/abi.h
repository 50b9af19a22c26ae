#pragma once

#include <array>

#include "backends/cuda/driver/abi.h"

// The part of cuBLASLt's interface that Rabbet uses. tests/cuda/abi_test.cc checks each line against cublasLt.h.

namespace rabbet::cuda::abi {

struct Blas;
struct Operation;
struct Layout;
struct Preference;

enum class BlasStatus : int { Success = 0, AllocationFailed = 3, InvalidValue = 7, NotSupported = 15 };
enum class DataType : int {
  F32 = 0,
  F64 = 1,
  F16 = 2,
  S8 = 3,
  C64 = 4,
  C128 = 5,
  S32 = 10,
  BF16 = 14,
  F8E4M3FN = 28,
  F8E5M2 = 29
};
// Only the last lets an operand be rounded to a narrower type.
enum class ComputeType : int { F32 = 68, F64 = 70, S32 = 72, F32ByTf32 = 77 };
enum class OperationAttribute : int {
  TransposeA = 3,  // int32_t, as is the next
  TransposeB = 4,
  Epilogue = 7,  // uint32_t
  Bias = 8,      // A pointer
};
enum class LayoutAttribute : int { BatchCount = 5, BatchStride = 6 };  // int32_t and int64_t
enum class PreferenceAttribute : int {
  MostWorkspace = 1,     // uint64_t
  ReductionSchemes = 3,  // uint32_t, as are the alignments
  AlignmentA = 5,
  AlignmentB = 6,
  AlignmentC = 7,
  AlignmentD = 8,
  Implementations = 12,  // uint64_t
};

inline constexpr uint32_t kReduceInComputeType = 2, kBiasEpilogue = 4;
inline constexpr uint64_t kTf32Inputs = uint64_t{4} << 16;
inline constexpr int64_t kWorkspaceAlignment = 256;

// An opaque choice of algorithm. It stays valid in another process with the same version of the library.
using Algorithm = std::array<uint64_t, 8>;

struct Suggestion {
  Algorithm algorithm;
  size_t workspace_bytes;
  BlasStatus status;
  float waves;
  int reserved[4];
};

}  // namespace rabbet::cuda::abi

// Rabbet's name, the symbol, and the parameters.
#define RABBET_BLAS_CALLS(X)                                                                                         \
  X(create, cublasLtCreate, abi::Blas**)                                                                             \
  X(create_operation, cublasLtMatmulDescCreate, abi::Operation**, abi::ComputeType, abi::DataType)                   \
  X(set_operation, cublasLtMatmulDescSetAttribute, abi::Operation*, abi::OperationAttribute, const void*, size_t)    \
  X(destroy_operation, cublasLtMatmulDescDestroy, abi::Operation*)                                                   \
  X(create_layout, cublasLtMatrixLayoutCreate, abi::Layout**, abi::DataType, uint64_t, uint64_t, int64_t)            \
  X(set_layout, cublasLtMatrixLayoutSetAttribute, abi::Layout*, abi::LayoutAttribute, const void*, size_t)           \
  X(destroy_layout, cublasLtMatrixLayoutDestroy, abi::Layout*)                                                       \
  X(create_preference, cublasLtMatmulPreferenceCreate, abi::Preference**)                                            \
  X(set_preference, cublasLtMatmulPreferenceSetAttribute, abi::Preference*, abi::PreferenceAttribute, const void*,   \
    size_t)                                                                                                          \
  X(destroy_preference, cublasLtMatmulPreferenceDestroy, abi::Preference*)                                           \
  X(suggest, cublasLtMatmulAlgoGetHeuristic, abi::Blas*, abi::Operation*, abi::Layout*, abi::Layout*, abi::Layout*,  \
    abi::Layout*, abi::Preference*, int, abi::Suggestion*, int*)                                                     \
  X(multiply, cublasLtMatmul, abi::Blas*, abi::Operation*, const void*, const void*, abi::Layout*, const void*,      \
    abi::Layout*, const void*, const void*, abi::Layout*, void*, abi::Layout*, const abi::Algorithm*, void*, size_t, \
    abi::Stream*)
