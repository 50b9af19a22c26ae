// Holds Rabbet's declarations to NVIDIA's headers. If this file compiles, they agree.

#include <cuda.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <string_view>
#include <type_traits>

#include "backends/cuda/blas/abi.h"
#include "backends/cuda/fft/abi.h"
#include "backends/cuda/solver/abi.h"

#if __has_include(<cublasLt.h>)
#include <cublasLt.h>
#endif
#if __has_include(<cufft.h>)
#include <cufft.h>
#endif
#if __has_include(<cusolverDn.h>)
#include <cusolverDn.h>
#endif

namespace rabbet::cuda {
namespace {

// NVIDIA's name for one of Rabbet's types.
template <typename T>
struct Counterpart : std::type_identity<T> {};
template <typename T>
using Theirs = typename Counterpart<T>::type;
template <typename T>
struct Counterpart<T*> : std::type_identity<Theirs<T>*> {};
template <typename T>
struct Counterpart<const T> : std::type_identity<const Theirs<T>> {};
template <typename Result, typename... Args>
struct Counterpart<Result(Args...)> : std::type_identity<Theirs<Result>(Theirs<Args>...)> {};

#define OPAQUE(ours, theirs) \
  template <>                \
  struct Counterpart<abi::ours> : std::type_identity<theirs> {}
#define SAME_TYPE(ours, theirs) \
  OPAQUE(ours, theirs);         \
  static_assert(sizeof(abi::ours) == sizeof(theirs) && alignof(abi::ours) == alignof(theirs))
#define SAME_VALUE(ours, theirs) static_assert(static_cast<int64_t>(abi::ours) == static_cast<int64_t>(theirs))
#define SAME_FIELD(type, ours, theirs)                                             \
  static_assert(offsetof(abi::type, ours) == offsetof(Theirs<abi::type>, theirs)); \
  static_assert(sizeof(abi::type().ours) == sizeof(Theirs<abi::type>().theirs))
#define SPELT(name) #name

OPAQUE(Context, CUctx_st);
OPAQUE(Module, CUmod_st);
OPAQUE(Function, CUfunc_st);
OPAQUE(Stream, CUstream_st);
OPAQUE(Event, CUevent_st);
OPAQUE(Graph, CUgraph_st);
OPAQUE(Node, CUgraphNode_st);
OPAQUE(GraphExec, CUgraphExec_st);
OPAQUE(EdgeData, CUgraphEdgeData);
SAME_TYPE(Result, CUresult);
SAME_TYPE(Attribute, CUdevice_attribute);
SAME_TYPE(JitOption, CUjit_option);
SAME_TYPE(CaptureMode, CUstreamCaptureMode);
SAME_TYPE(KernelParams, CUDA_KERNEL_NODE_PARAMS_v2);
SAME_TYPE(CopyParams, CUDA_MEMCPY3D);
SAME_TYPE(NodeParams, CUgraphNodeParams);

SAME_VALUE(Result::Success, CUDA_SUCCESS);
SAME_VALUE(Result::OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
SAME_VALUE(Result::Deinitialized, CUDA_ERROR_DEINITIALIZED);
SAME_VALUE(Result::UnsupportedPtxVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
SAME_VALUE(Attribute::Multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME_VALUE(Attribute::MajorCapability, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME_VALUE(Attribute::MinorCapability, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME_VALUE(JitOption::ErrorLog, CU_JIT_ERROR_LOG_BUFFER);
SAME_VALUE(JitOption::ErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
SAME_VALUE(CaptureMode::ThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
SAME_VALUE(MemoryType::Device, CU_MEMORYTYPE_DEVICE);
SAME_VALUE(NodeType::Conditional, CU_GRAPH_NODE_TYPE_CONDITIONAL);
SAME_VALUE(ConditionalType::While, CU_GRAPH_COND_TYPE_WHILE);
SAME_VALUE(ConditionalType::Switch, CU_GRAPH_COND_TYPE_SWITCH);
SAME_VALUE(kNonBlockingStream, CU_STREAM_NON_BLOCKING);
SAME_VALUE(kUntimedEvent, CU_EVENT_DISABLE_TIMING);

SAME_FIELD(KernelParams, function, func);
SAME_FIELD(KernelParams, grid[0], gridDimX);
SAME_FIELD(KernelParams, block[0], blockDimX);
SAME_FIELD(KernelParams, shared_bytes, sharedMemBytes);
SAME_FIELD(KernelParams, arguments, kernelParams);
SAME_FIELD(CopyParams, from.memory, srcMemoryType);
SAME_FIELD(CopyParams, from.address, srcDevice);
SAME_FIELD(CopyParams, to.memory, dstMemoryType);
SAME_FIELD(CopyParams, to.address, dstDevice);
SAME_FIELD(CopyParams, bytes, WidthInBytes);
SAME_FIELD(CopyParams, height, Height);
SAME_FIELD(CopyParams, depth, Depth);
SAME_FIELD(NodeParams, type, type);
SAME_FIELD(NodeParams, condition, conditional.handle);
SAME_FIELD(NodeParams, conditional_type, conditional.type);
SAME_FIELD(NodeParams, body_count, conditional.size);
SAME_FIELD(NodeParams, bodies, conditional.phGraph_out);
SAME_FIELD(NodeParams, context, conditional.ctx);

// A symbol that the header renames is an old version, whose parameters the header does not show. The one exception has
// those of its second version, which drivers before 12.8 lack.
#define CHECK_CALL(name, symbol, ...)                                                \
  static_assert(std::is_same_v<Theirs<abi::Result(__VA_ARGS__)>, decltype(symbol)>); \
  static_assert(std::string_view(SPELT(symbol)) == #symbol || std::string_view(#symbol) == "cuEventElapsedTime");
RABBET_DRIVER_CALLS(CHECK_CALL)

#if __has_include(<cublasLt.h>)

OPAQUE(Blas, cublasLtContext);
OPAQUE(Operation, cublasLtMatmulDescOpaque_t);
OPAQUE(Layout, cublasLtMatrixLayoutOpaque_t);
OPAQUE(Preference, cublasLtMatmulPreferenceOpaque_t);
SAME_TYPE(BlasStatus, cublasStatus_t);
SAME_TYPE(DataType, cudaDataType);
SAME_TYPE(ComputeType, cublasComputeType_t);
SAME_TYPE(OperationAttribute, cublasLtMatmulDescAttributes_t);
SAME_TYPE(LayoutAttribute, cublasLtMatrixLayoutAttribute_t);
SAME_TYPE(PreferenceAttribute, cublasLtMatmulPreferenceAttributes_t);
SAME_TYPE(Algorithm, cublasLtMatmulAlgo_t);
SAME_TYPE(Suggestion, cublasLtMatmulHeuristicResult_t);

SAME_VALUE(BlasStatus::Success, CUBLAS_STATUS_SUCCESS);
SAME_VALUE(BlasStatus::AllocationFailed, CUBLAS_STATUS_ALLOC_FAILED);
SAME_VALUE(BlasStatus::InvalidValue, CUBLAS_STATUS_INVALID_VALUE);
SAME_VALUE(BlasStatus::NotSupported, CUBLAS_STATUS_NOT_SUPPORTED);
SAME_VALUE(DataType::S8, CUDA_R_8I);
SAME_VALUE(DataType::S32, CUDA_R_32I);
SAME_VALUE(DataType::F8E4M3FN, CUDA_R_8F_E4M3);
SAME_VALUE(DataType::F8E5M2, CUDA_R_8F_E5M2);
SAME_VALUE(DataType::F16, CUDA_R_16F);
SAME_VALUE(DataType::BF16, CUDA_R_16BF);
SAME_VALUE(DataType::F32, CUDA_R_32F);
SAME_VALUE(DataType::F64, CUDA_R_64F);
SAME_VALUE(DataType::C64, CUDA_C_32F);
SAME_VALUE(DataType::C128, CUDA_C_64F);
SAME_VALUE(ComputeType::F32, CUBLAS_COMPUTE_32F);
SAME_VALUE(ComputeType::F64, CUBLAS_COMPUTE_64F);
SAME_VALUE(ComputeType::S32, CUBLAS_COMPUTE_32I);
SAME_VALUE(ComputeType::F32ByTf32, CUBLAS_COMPUTE_32F_FAST_TF32);
SAME_VALUE(OperationAttribute::Epilogue, CUBLASLT_MATMUL_DESC_EPILOGUE);
SAME_VALUE(OperationAttribute::Bias, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
SAME_VALUE(kBiasEpilogue, CUBLASLT_EPILOGUE_BIAS);
SAME_VALUE(OperationAttribute::TransposeA, CUBLASLT_MATMUL_DESC_TRANSA);
SAME_VALUE(OperationAttribute::TransposeB, CUBLASLT_MATMUL_DESC_TRANSB);
SAME_VALUE(LayoutAttribute::BatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
SAME_VALUE(LayoutAttribute::BatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
SAME_VALUE(PreferenceAttribute::MostWorkspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
SAME_VALUE(PreferenceAttribute::ReductionSchemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
SAME_VALUE(PreferenceAttribute::AlignmentA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
SAME_VALUE(PreferenceAttribute::AlignmentB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
SAME_VALUE(PreferenceAttribute::AlignmentC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES);
SAME_VALUE(PreferenceAttribute::AlignmentD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
SAME_VALUE(PreferenceAttribute::Implementations, CUBLASLT_MATMUL_PREF_IMPL_MASK);
SAME_VALUE(kReduceInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
SAME_VALUE(kTf32Inputs, CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32);
static_assert(CUBLAS_OP_N == 0 && CUBLAS_OP_T == 1);

SAME_FIELD(Suggestion, algorithm, algo);
SAME_FIELD(Suggestion, workspace_bytes, workspaceSize);
SAME_FIELD(Suggestion, status, state);

#define CHECK_BLAS_CALL(name, symbol, ...) \
  static_assert(std::is_same_v<Theirs<abi::BlasStatus(__VA_ARGS__)>, decltype(symbol)>);
RABBET_BLAS_CALLS(CHECK_BLAS_CALL)
static_assert(std::is_same_v<size_t(), decltype(cublasLtGetVersion)>);
static_assert(std::is_same_v<const char*(cublasStatus_t), decltype(cublasLtGetStatusString)>);

#else

TEST(Abi, OfCublasLt) { GTEST_SKIP() << "cublasLt.h is not installed, so Rabbet's declarations of it are not checked"; }

#endif

#if __has_include(<cufft.h>)

OPAQUE(Complex64, cufftComplex);
OPAQUE(Complex128, cufftDoubleComplex);
SAME_TYPE(FftStatus, cufftResult);
SAME_TYPE(FftType, cufftType);
SAME_VALUE(FftStatus::Success, CUFFT_SUCCESS);
SAME_VALUE(FftStatus::AllocationFailed, CUFFT_ALLOC_FAILED);
SAME_VALUE(FftStatus::InvalidSize, CUFFT_INVALID_SIZE);
SAME_VALUE(FftStatus::NotSupported, CUFFT_NOT_SUPPORTED);
SAME_VALUE(FftType::C64, CUFFT_C2C);
SAME_VALUE(FftType::C128, CUFFT_Z2Z);
SAME_VALUE(kForward, CUFFT_FORWARD);
SAME_VALUE(kInverse, CUFFT_INVERSE);

#define CHECK_FFT_CALL(name, symbol, ...) \
  static_assert(std::is_same_v<Theirs<abi::FftStatus(__VA_ARGS__)>, decltype(symbol)>);
RABBET_FFT_CALLS(CHECK_FFT_CALL)

#else

TEST(Abi, OfCufft) { GTEST_SKIP() << "cufft.h is not installed, so Rabbet's declarations of it are not checked"; }

#endif

#if __has_include(<cusolverDn.h>) && __has_include(<cublasLt.h>) && __has_include(<cufft.h>)

OPAQUE(Solver, cusolverDnContext);
OPAQUE(SolverOptions, cusolverDnParams);
OPAQUE(JacobiOptions, gesvdjInfo);
SAME_TYPE(SolverStatus, cusolverStatus_t);
SAME_TYPE(Triangle, cublasFillMode_t);
SAME_TYPE(Wanted, cusolverEigMode_t);
SAME_VALUE(SolverStatus::Success, CUSOLVER_STATUS_SUCCESS);
SAME_VALUE(SolverStatus::AllocationFailed, CUSOLVER_STATUS_ALLOC_FAILED);
SAME_VALUE(SolverStatus::InvalidValue, CUSOLVER_STATUS_INVALID_VALUE);
SAME_VALUE(SolverStatus::NotSupported, CUSOLVER_STATUS_NOT_SUPPORTED);
SAME_VALUE(Triangle::Lower, CUBLAS_FILL_MODE_LOWER);
SAME_VALUE(Triangle::Upper, CUBLAS_FILL_MODE_UPPER);
SAME_VALUE(Wanted::Values, CUSOLVER_EIG_MODE_NOVECTOR);
SAME_VALUE(Wanted::Vectors, CUSOLVER_EIG_MODE_VECTOR);

#define CHECK_SOLVER_CALL(name, symbol, ...) \
  static_assert(std::is_same_v<Theirs<abi::SolverStatus(__VA_ARGS__)>, decltype(symbol)>);
RABBET_SOLVER_CALLS(CHECK_SOLVER_CALL)
RABBET_ALL_JACOBI_CALLS(CHECK_SOLVER_CALL)

#else

TEST(Abi, OfCusolver) {
  GTEST_SKIP() << "cusolverDn.h is not installed, so Rabbet's declarations of it are not checked";
}

#endif

}  // namespace
}  // namespace rabbet::cuda
