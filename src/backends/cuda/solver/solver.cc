#include "backends/cuda/solver/solver.h"

#include <algorithm>

#include "backends/cuda/blas/matmul.h"
#include "base/arithmetic.h"

namespace rabbet::cuda {
namespace {

struct Calls {
  Library library;
#define RABBET_CALL(name, symbol, ...) Call<abi::SolverStatus, __VA_ARGS__> name{library, #symbol};
  RABBET_SOLVER_CALLS(RABBET_CALL)
  RABBET_ALL_JACOBI_CALLS(RABBET_CALL)
#undef RABBET_CALL
};

const Calls& solver() {
  static const Calls loaded = {library_for_driver("libcusolver.so.12", "libcusolver.so.11", "cuSOLVER")};
  return loaded;
}

int64_t find_version() {
  try {
    int version = 0;
    solver().get_version(&version);
    return solver().library.find("cusolverDnXsyevBatched") != nullptr ? version : 0;
  } catch (const Error&) {
    return 0;
  }
}

// The library's state, which serves one thread at a time. Like a card's other objects, it lasts as long as the process.
struct Handle {
  Handle() {
    solver().create(&handle);
    solver().create_options(&options);
    solver().create_jacobi_options(&jacobi_options);
  }

  abi::Solver* handle = nullptr;
  abi::SolverOptions* options = nullptr;
  abi::JacobiOptions* jacobi_options = nullptr;
};

Spares<Handle>::Loan borrow_handle(Gpu& gpu) {
  static auto* const handles = new PerCard<Spares<Handle>>;
  return handles->of(gpu.device()).borrow();
}

// How many matrices one call takes. The batched routines fail from about 32,000 matrices or 2 GB on, and their
// workspace grows with the batch.
int64_t matrices_in_call(const Factorisation& it) {
  constexpr int64_t kMostMatrices = 8192;
  if (it.op != Op::Eigh && !it.is_by_jacobi()) return 1;
  return std::clamp<int64_t>(INT32_MAX / (it.rows * it.columns * byte_width(it.element)), 1,
                             std::min(it.batch, kMostMatrices));
}

// LAPACK's letter for the vectors of an SVD: none, all, or as many as there are values.
signed char job_of(const Factorisation& it) {
  if (!it.vectors) return 'N';
  return it.full ? 'A' : 'S';
}

// A Factorisation in cuSOLVER's terms. Its functions need an Access.
class Solve {
 public:
  Solve(Gpu& gpu, const Factorisation& it)
      : it_(it),
        handle_(borrow_handle(gpu)),
        type_(data_type_of(it.element)),
        real_(data_type_of(real_type(it.element))),
        m_(it.rows),
        n_(it.columns),
        in_call_(matrices_in_call(it)),
        wanted_(it.vectors ? abi::Wanted::Vectors : abi::Wanted::Values),
        job_(job_of(it)) {
    find_sizes();
  }

  int64_t scratch_bytes() const { return static_cast<int64_t>(card_bytes_) + abi::kWorkspaceAlignment; }

  void run(std::span<const abi::Address> arrays, abi::Address scratch, Queue& queue) const {
    solver().set_stream(handle_->handle, queue.stream());
    std::vector<std::byte> host(host_bytes_);
    for (int64_t first = 0; first < it_.batch; first += in_call_) {
      std::vector<void*> own;
      for (size_t i = 0; i < arrays.size(); ++i)
        own.push_back(block_at(arrays[i] + it_.arrays[i].bytes / it_.batch * first));
      enqueue(own, std::min(in_call_, it_.batch - first), block_at(round_up(scratch, abi::kWorkspaceAlignment)),
              host.data());
    }
    // The handle and the host's workspace are in use until the work is done.
    queue.wait();
  }

 private:
  // Calls `visit` with the two functions for the batched SVD of this type.
  void with_jacobi_calls(const auto& visit) const {
    switch (it_.element) {
      case ElementType::F32: return visit(solver().size_jacobi_S, solver().jacobi_S);
      case ElementType::F64: return visit(solver().size_jacobi_D, solver().jacobi_D);
      case ElementType::C64: return visit(solver().size_jacobi_C, solver().jacobi_C);
      default: return visit(solver().size_jacobi_Z, solver().jacobi_Z);
    }
  }

  void find_sizes() {
    const Calls& calls = solver();
    const auto& [handle, options, jacobi_options] = *handle_;
    size_t *card = &card_bytes_, *host = &host_bytes_;
    if (it_.is_by_jacobi()) {
      int elements = 0;
      with_jacobi_calls([&](const auto& size, const auto&) {
        size(handle, wanted_, m_, n_, nullptr, m_, nullptr, nullptr, m_, nullptr, n_, &elements, jacobi_options,
             in_call_);
      });
      card_bytes_ = static_cast<size_t>(elements) * byte_width(it_.element);
      return;
    }
    switch (it_.op) {
      case Op::Cholesky:
        return calls.size_cholesky(handle, options, abi::Triangle::Lower, n_, type_, nullptr, n_, type_, card, host);
      case Op::Lu: return calls.size_lu(handle, options, m_, n_, type_, nullptr, m_, type_, card, host);
      case Op::Qr: return calls.size_qr(handle, options, m_, n_, type_, nullptr, m_, type_, nullptr, type_, card, host);
      case Op::Eigh:
        return calls.size_eigh(handle, options, wanted_, abi::Triangle::Upper, n_, type_, nullptr, n_, real_, nullptr,
                               type_, card, host, in_call_);
      default:
        return calls.size_svd(handle, options, job_, job_, m_, n_, type_, nullptr, m_, real_, nullptr, type_, nullptr,
                              m_, type_, nullptr, n_, type_, card, host);
    }
  }

  void enqueue(const std::vector<void*>& arrays, int64_t count, void* card, void* host) const {
    const Calls& calls = solver();
    const auto& [handle, options, jacobi_options] = *handle_;
    void* const a = arrays[0];
    int* const info = static_cast<int*>(arrays[1]);
    if (it_.is_by_jacobi()) {
      return with_jacobi_calls(
          [&]<typename T, typename Real, typename... Rest>(
              const auto&,
              const Call<abi::SolverStatus, abi::Solver*, abi::Wanted, int, int, T*, int, Real*, Rest...>& svd) {
            svd(handle, wanted_, m_, n_, static_cast<T*>(a), m_, static_cast<Real*>(arrays[2]),
                static_cast<T*>(arrays[3]), m_, static_cast<T*>(arrays[4]), n_, static_cast<T*>(card),
                card_bytes_ / byte_width(it_.element), info, jacobi_options, count);
          });
    }
    switch (it_.op) {
      case Op::Cholesky:
        return calls.cholesky(handle, options, abi::Triangle::Lower, n_, type_, a, n_, type_, card, card_bytes_, host,
                              host_bytes_, info);
      case Op::Lu:
        return calls.lu(handle, options, m_, n_, type_, a, m_, static_cast<int64_t*>(arrays[2]), type_, card,
                        card_bytes_, host, host_bytes_, info);
      case Op::Qr:
        return calls.qr(handle, options, m_, n_, type_, a, m_, type_, arrays[2], type_, card, card_bytes_, host,
                        host_bytes_, info);
      case Op::Eigh:
        return calls.eigh(handle, options, wanted_, abi::Triangle::Upper, n_, type_, a, n_, real_, arrays[2], type_,
                          card, card_bytes_, host, host_bytes_, info, count);
      default:
        return calls.svd(handle, options, job_, job_, m_, n_, type_, a, m_, real_, arrays[2], type_, arrays[3], m_,
                         type_, arrays[4], n_, type_, card, card_bytes_, host, host_bytes_, info);
    }
  }

  const Factorisation& it_;
  Spares<Handle>::Loan handle_;
  abi::DataType type_, real_;
  int64_t m_, n_, in_call_;
  abi::Wanted wanted_;
  signed char job_;
  size_t card_bytes_ = 0, host_bytes_ = 0;
};

}  // namespace

Error abi::error_of(const char* symbol, SolverStatus status) {
  const ErrorCode code = status == SolverStatus::AllocationFailed ? ErrorCode::ResourceExhausted
                         : status == SolverStatus::NotSupported || status == SolverStatus::InvalidValue
                             ? ErrorCode::Unimplemented
                             : ErrorCode::Internal;
  return {code, text("{} failed with status {}", symbol, static_cast<int>(status))};
}

int64_t solver_version() {
  static const int64_t version = find_version();
  return version;
}

int64_t scratch_for(Gpu& gpu, const Factorisation& factorisation) {
  const Access access(gpu.context());
  return Solve(gpu, factorisation).scratch_bytes();
}

void factorise(Gpu& gpu, const Factorisation& factorisation, std::span<const abi::Address> arrays, abi::Address scratch,
               Queue& queue) {
  // Asking for the stream takes the queue's Access.
  queue.stream();
  Solve(gpu, factorisation).run(arrays, scratch, queue);
}

}  // namespace rabbet::cuda
