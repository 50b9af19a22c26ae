#pragma once

#include "backends/cuda/blas/abi.h"
#include "backends/cuda/fft/abi.h"

// The part of cuSOLVER's interface that Rabbet uses. tests/cuda/abi_test.cc checks each line against cusolverDn.h.

namespace rabbet::cuda::abi {

struct Solver;
struct SolverOptions;
struct JacobiOptions;

enum class SolverStatus : int { Success = 0, AllocationFailed = 2, InvalidValue = 3, NotSupported = 9 };
enum class Triangle : int { Lower = 0, Upper = 1 };
enum class Wanted : int { Values = 0, Vectors = 1 };

}  // namespace rabbet::cuda::abi

// Runs of parameters that many calls share.
#define RABBET_SOLVER abi::Solver*, abi::SolverOptions*
#define RABBET_VECTOR(constness) abi::DataType, constness void*
#define RABBET_MATRIX(constness) RABBET_VECTOR(constness), int64_t
// These begin with the type to compute in. A workspace on the card and one on the host follow, and then `info`.
#define RABBET_SIZES abi::DataType, size_t*, size_t*
#define RABBET_WORKSPACES abi::DataType, void*, size_t, void*, size_t, int*

// Rabbet's name, the symbol, and the parameters.
#define RABBET_SOLVER_CALLS(X)                                                                                         \
  X(get_version, cusolverGetVersion, int*)                                                                             \
  X(create, cusolverDnCreate, abi::Solver**)                                                                           \
  X(create_options, cusolverDnCreateParams, abi::SolverOptions**)                                                      \
  X(create_jacobi_options, cusolverDnCreateGesvdjInfo, abi::JacobiOptions**)                                           \
  X(set_stream, cusolverDnSetStream, abi::Solver*, abi::Stream*)                                                       \
  X(size_cholesky, cusolverDnXpotrf_bufferSize, RABBET_SOLVER, abi::Triangle, int64_t, RABBET_MATRIX(const),           \
    RABBET_SIZES)                                                                                                      \
  X(cholesky, cusolverDnXpotrf, RABBET_SOLVER, abi::Triangle, int64_t, RABBET_MATRIX(), RABBET_WORKSPACES)             \
  X(size_lu, cusolverDnXgetrf_bufferSize, RABBET_SOLVER, int64_t, int64_t, RABBET_MATRIX(const), RABBET_SIZES)         \
  X(lu, cusolverDnXgetrf, RABBET_SOLVER, int64_t, int64_t, RABBET_MATRIX(), int64_t*, RABBET_WORKSPACES)               \
  X(size_qr, cusolverDnXgeqrf_bufferSize, RABBET_SOLVER, int64_t, int64_t, RABBET_MATRIX(const), RABBET_VECTOR(const), \
    RABBET_SIZES)                                                                                                      \
  X(qr, cusolverDnXgeqrf, RABBET_SOLVER, int64_t, int64_t, RABBET_MATRIX(), RABBET_VECTOR(), RABBET_WORKSPACES)        \
  X(size_eigh, cusolverDnXsyevBatched_bufferSize, RABBET_SOLVER, abi::Wanted, abi::Triangle, int64_t,                  \
    RABBET_MATRIX(const), RABBET_VECTOR(const), RABBET_SIZES, int64_t)                                                 \
  X(eigh, cusolverDnXsyevBatched, RABBET_SOLVER, abi::Wanted, abi::Triangle, int64_t, RABBET_MATRIX(),                 \
    RABBET_VECTOR(), RABBET_WORKSPACES, int64_t)                                                                       \
  X(size_svd, cusolverDnXgesvd_bufferSize, RABBET_SOLVER, signed char, signed char, int64_t, int64_t,                  \
    RABBET_MATRIX(const), RABBET_VECTOR(const), RABBET_MATRIX(const), RABBET_MATRIX(const), RABBET_SIZES)              \
  X(svd, cusolverDnXgesvd, RABBET_SOLVER, signed char, signed char, int64_t, int64_t, RABBET_MATRIX(),                 \
    RABBET_VECTOR(), RABBET_MATRIX(), RABBET_MATRIX(), RABBET_WORKSPACES)

// The batched SVD has a pair of calls for each type, whose letter is part of their symbols.
#define RABBET_JACOBI_CALLS(X, letter, T, Real)                                                                        \
  X(size_jacobi_##letter, cusolverDn##letter##gesvdjBatched_bufferSize, abi::Solver*, abi::Wanted, int, int, const T*, \
    int, const Real*, const T*, int, const T*, int, int*, abi::JacobiOptions*, int)                                    \
  X(jacobi_##letter, cusolverDn##letter##gesvdjBatched, abi::Solver*, abi::Wanted, int, int, T*, int, Real*, T*, int,  \
    T*, int, T*, int, int*, abi::JacobiOptions*, int)
#define RABBET_ALL_JACOBI_CALLS(X)                 \
  RABBET_JACOBI_CALLS(X, S, float, float)          \
  RABBET_JACOBI_CALLS(X, D, double, double)        \
  RABBET_JACOBI_CALLS(X, C, abi::Complex64, float) \
  RABBET_JACOBI_CALLS(X, Z, abi::Complex128, double)
