#include "backends/cuda/blas/blas.h"

namespace rabbet::cuda {
namespace {

int64_t find_version() {
  try {
    const auto get_version = reinterpret_cast<size_t (*)()>(blas().library.find("cublasLtGetVersion"));
    return get_version != nullptr ? static_cast<int64_t>(get_version()) : 0;
  } catch (const Error&) {
    return 0;
  }
}

struct Handle {
  Handle() { blas().create(&handle); }
  abi::Blas* handle = nullptr;
};

}  // namespace

Error abi::error_of(const char* symbol, BlasStatus status) {
  const auto describe = reinterpret_cast<const char* (*)(BlasStatus)>(blas().library.find("cublasLtGetStatusString"));
  const ErrorCode code = status == BlasStatus::AllocationFailed ? ErrorCode::ResourceExhausted
                         : status == BlasStatus::NotSupported   ? ErrorCode::Unimplemented
                                                                : ErrorCode::Internal;
  return {code, text("{} failed with status {}: {}", symbol, static_cast<int>(status),
                     describe != nullptr ? describe(status) : "no reason given")};
}

const Blas& blas() {
  static const Blas loaded = {library_for_driver("libcublasLt.so.13", "libcublasLt.so.12", "cuBLASLt")};
  return loaded;
}

int64_t blas_version() {
  static const int64_t version = find_version();
  return version;
}

abi::Blas* blas_handle(Gpu& gpu) {
  static auto* const handles = new PerCard<Handle>;
  return handles->of(gpu.device()).handle;
}

}  // namespace rabbet::cuda
