// cuSOLVER. It takes Rabbet's declarations, which abi_test.cc checks, and factorises with the reference interpreter.

#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>

#include "backends/cuda/solver/abi.h"
#include "cuda/stand_in/driver/libraries.h"
#include "eval/evaluate.h"
#include "passes/algebra/matrices.h"

namespace api = rabbet::cuda::abi;
using api::DataType;
using api::SolverStatus;
using namespace rabbet;
using namespace stand_in;

struct api::Solver {
  api::Stream* stream = nullptr;
};

namespace {

constexpr size_t kCardBytes = 4096, kHostBytes = 64;

ElementType element_of(DataType type) {
  using enum ElementType;
  return type == DataType::F32 ? F32 : type == DataType::F64 ? F64 : type == DataType::C64 ? C64 : C128;
}

struct Problem {
  ElementType element;
  int64_t batch, rows, columns, leading;
  void *a, *workspace;
  size_t workspace_bytes;
};

// Where a result goes. Matrices are stored column-major.
struct Output {
  void* address;
  Value value;
};

SolverStatus misuse(const char* rule) {
  report_misuse(std::string("cuSOLVER: ") + rule);
  return SolverStatus::InvalidValue;
}

Values results_of(Op op, Term a, SharedAttributes attributes = {}) {
  return a.builder().add({.op = op, .operands = {a}, .attributes = std::move(attributes)}).results();
}

Term info_for(Term a, double value) { return a.with(a.builder().splat(Type{ElementType::S32, {a.dims()[0]}}, value)); }

SolverStatus launch(const char* function, api::Solver* handle, const Problem& problem,
                    FunctionRef<std::vector<Output>(Term a)> describe) {
  if (note(function)) return SolverStatus::NotSupported;
  if (problem.leading != problem.rows) return misuse("the stand-in has only dense matrices");
  if (problem.batch > 32 << 10) return misuse("a batch has at most 32,768 matrices");
  if (problem.workspace_bytes < kCardBytes) return misuse("the workspace must be as large as was asked for");
  Builder builder;
  const Type stored = {problem.element, {problem.batch, problem.columns, problem.rows}};
  const std::vector<Output> outputs = describe(passes::transposed({builder, builder.parameter(stored)}));
  Values values;
  for (const auto& [address, value] : outputs)
    values.push_back(value.type().rank() == 3 ? passes::transposed({builder, value}) : value);
  const auto compute = [=, graph = builder.finish(values)](const Locate& locate) {
    const auto at = [&](void* address, size_t bytes) { return locate(reinterpret_cast<uintptr_t>(address), bytes); };
    std::fill_n(at(problem.workspace, kCardBytes), kCardBytes, std::byte{0xFF});
    std::byte* const matrices = at(problem.a, stored.bytes());
    std::vector<std::byte> copy(matrices, matrices + stored.bytes());
    const std::vector<Literal> results = eval::evaluate(*graph, {{Literal::borrowing(stored, copy.data())}});
    std::fill_n(matrices, stored.bytes(), std::byte{0xFF});
    for (size_t i = 0; i < results.size(); ++i)
      std::memcpy(at(outputs[i].address, results[i].type().bytes()), results[i].data(), results[i].type().bytes());
  };
  return launch_routine(handle->stream, 1, compute) ? SolverStatus::Success
                                                    : misuse("its kernel could not be launched");
}

SolverStatus give_sizes(size_t* card, size_t* host) {
  *card = kCardBytes;
  *host = kHostBytes;
  return SolverStatus::Success;
}

SolverStatus jacobi(const char* function, api::Solver* handle, const Problem& problem, void* s, void* u, void* v,
                    int* info) {
  if (std::max(problem.rows, problem.columns) > 32) return misuse("a batched SVD has at most 32 rows and columns");
  return launch(function, handle, problem, [&](Term a) -> std::vector<Output> {
    const Values results = results_of(Op::Svd, a, SpectrumAttrs{.full = true});
    return {{s, results[0]}, {u, results[1]}, {v, passes::adjoint(a.with(results[2]))}, {info, info_for(a, 0)}};
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter, bugprone-macro-parentheses)
#pragma GCC visibility push(default)
extern "C" {

SolverStatus cusolverGetVersion(int* version) {
  *version = 12000;
  return SolverStatus::Success;
}

SolverStatus cusolverDnCreate(api::Solver** handle) {
  static std::mutex mutex;
  static auto& handles = *new std::deque<api::Solver>;
  const std::lock_guard lock(mutex);
  *handle = &handles.emplace_back();
  return SolverStatus::Success;
}

SolverStatus cusolverDnCreateParams(api::SolverOptions**) { return SolverStatus::Success; }
SolverStatus cusolverDnCreateGesvdjInfo(api::JacobiOptions**) { return SolverStatus::Success; }

SolverStatus cusolverDnSetStream(api::Solver* handle, api::Stream* stream) {
  handle->stream = stream;
  return SolverStatus::Success;
}

SolverStatus cusolverDnXpotrf_bufferSize(api::Solver*, api::SolverOptions*, api::Triangle, int64_t, DataType,
                                         const void*, int64_t, DataType, size_t* card, size_t* host) {
  return give_sizes(card, host);
}

// The other triangle stays as it was.
SolverStatus cusolverDnXpotrf(api::Solver* handle, api::SolverOptions*, api::Triangle, int64_t n, DataType type,
                              void* matrix, int64_t leading, DataType, void* card, size_t bytes, void*, size_t,
                              int* info) {
  return launch(__func__, handle, {element_of(type), 1, n, n, leading, matrix, card, bytes},
                [&](Term a) -> std::vector<Output> {
                  const Term factor = a.with(results_of(Op::Cholesky, a, CholeskyAttrs())[0]),
                             is_number = factor.is(Comparison::Eq, factor);
                  const Term is_definite = a.with(a.builder().reduce(Op::And, is_number, {1, 2}));
                  return {{matrix, (passes::triangle_mask(a, /*lower=*/true) & is_number).select(factor, a)},
                          {info, is_definite.select(info_for(a, 0), info_for(a, 1))}};
                });
}

SolverStatus cusolverDnXgetrf_bufferSize(api::Solver*, api::SolverOptions*, int64_t, int64_t, DataType, const void*,
                                         int64_t, DataType, size_t* card, size_t* host) {
  return give_sizes(card, host);
}

SolverStatus cusolverDnXgetrf(api::Solver* handle, api::SolverOptions*, int64_t m, int64_t n, DataType type,
                              void* matrix, int64_t leading, int64_t* pivots, DataType, void* card, size_t bytes, void*,
                              size_t, int* info) {
  return launch(__func__, handle, {element_of(type), 1, m, n, leading, matrix, card, bytes},
                [&](Term a) -> std::vector<Output> {
                  const Values lu = results_of(Op::Lu, a);
                  return {{matrix, lu[0]}, {pivots, a.with(lu[1]).to(ElementType::S64) + 1}, {info, lu[3]}};
                });
}

SolverStatus cusolverDnXgeqrf_bufferSize(api::Solver*, api::SolverOptions*, int64_t, int64_t, DataType, const void*,
                                         int64_t, DataType, const void*, DataType, size_t* card, size_t* host) {
  return give_sizes(card, host);
}

SolverStatus cusolverDnXgeqrf(api::Solver* handle, api::SolverOptions*, int64_t m, int64_t n, DataType type,
                              void* matrix, int64_t leading, DataType, void* taus, DataType, void* card, size_t bytes,
                              void*, size_t, int* info) {
  return launch(__func__, handle, {element_of(type), 1, m, n, leading, matrix, card, bytes},
                [&](Term a) -> std::vector<Output> {
                  const Values qr = results_of(Op::Qr, a);
                  return {{matrix, qr[0]}, {taus, qr[1]}, {info, info_for(a, 0)}};
                });
}

SolverStatus cusolverDnXsyevBatched_bufferSize(api::Solver*, api::SolverOptions*, api::Wanted, api::Triangle, int64_t,
                                               DataType, const void*, int64_t, DataType, const void*, DataType,
                                               size_t* card, size_t* host, int64_t) {
  return give_sizes(card, host);
}

SolverStatus cusolverDnXsyevBatched(api::Solver* handle, api::SolverOptions*, api::Wanted wanted,
                                    api::Triangle triangle, int64_t n, DataType type, void* matrices, int64_t leading,
                                    DataType, void* values, DataType, void* card, size_t bytes, void*, size_t,
                                    int* info, int64_t batch) {
  return launch(__func__, handle, {element_of(type), batch, n, n, leading, matrices, card, bytes}, [&](Term a) {
    const Values results =
        results_of(Op::Eigh, triangle == api::Triangle::Lower ? a : passes::adjoint(a), SpectrumAttrs());
    std::vector<Output> outputs = {{values, results[0]}, {info, info_for(a, 0)}};
    if (wanted == api::Wanted::Vectors) outputs.push_back({matrices, results[1]});
    return outputs;
  });
}

SolverStatus cusolverDnXgesvd_bufferSize(api::Solver*, api::SolverOptions*, signed char, signed char, int64_t, int64_t,
                                         DataType, const void*, int64_t, DataType, const void*, DataType, const void*,
                                         int64_t, DataType, const void*, int64_t, DataType, size_t* card,
                                         size_t* host) {
  return give_sizes(card, host);
}

SolverStatus cusolverDnXgesvd(api::Solver* handle, api::SolverOptions*, signed char job, signed char, int64_t m,
                              int64_t n, DataType type, void* matrix, int64_t leading, DataType, void* s, DataType,
                              void* u, int64_t, DataType, void* v_adjoint, int64_t, DataType, void* card, size_t bytes,
                              void*, size_t, int* info) {
  if (m < n) return misuse("an SVD has at least as many rows as columns");
  return launch(__func__, handle, {element_of(type), 1, m, n, leading, matrix, card, bytes}, [&](Term a) {
    const Values results = results_of(Op::Svd, a, SpectrumAttrs{.full = job == 'A'});
    std::vector<Output> outputs = {{s, results[0]}, {info, info_for(a, 0)}};
    if (job != 'N') outputs.insert(outputs.end(), {{u, results[1]}, {v_adjoint, results[2]}});
    return outputs;
  });
}

#define JACOBI(letter, element)                                                                                        \
  SolverStatus cusolverDn##letter##gesvdjBatched_bufferSize(api::Solver*, api::Wanted, int, int, const void*, int,     \
                                                            const void*, const void*, int, const void*, int,           \
                                                            int* elements, api::JacobiOptions*, int) {                 \
    *elements = kCardBytes / byte_width(element);                                                                      \
    return SolverStatus::Success;                                                                                      \
  }                                                                                                                    \
  SolverStatus cusolverDn##letter##gesvdjBatched(api::Solver* handle, api::Wanted, int m, int n, void* a, int leading, \
                                                 void* s, void* u, int, void* v, int, void* card, int elements,        \
                                                 int* info, api::JacobiOptions*, int batch) {                          \
    return jacobi(__func__, handle,                                                                                    \
                  {element, batch, m, n, leading, a, card, static_cast<size_t>(elements) * byte_width(element)}, s, u, \
                  v, info);                                                                                            \
  }
JACOBI(S, ElementType::F32)
JACOBI(D, ElementType::F64)
JACOBI(C, ElementType::C64)
JACOBI(Z, ElementType::C128)
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter, bugprone-macro-parentheses)
