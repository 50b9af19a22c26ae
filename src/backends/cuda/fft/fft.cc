#include "backends/cuda/fft/fft.h"

namespace rabbet::cuda {
namespace {

struct Fft {
  Library library;
#define RABBET_CALL(name, symbol, ...) Call<abi::FftStatus, __VA_ARGS__> name{library, #symbol};
  RABBET_FFT_CALLS(RABBET_CALL)
#undef RABBET_CALL
};

const Fft& fft() {
  static const Fft loaded = {library_for_driver("libcufft.so.12", "libcufft.so.11", "cuFFT")};
  return loaded;
}

int64_t find_version() {
  try {
    int version = 0;
    fft().get_version(&version);
    return version;
  } catch (const Error&) {
    return 0;
  }
}

}  // namespace

Error abi::error_of(const char* symbol, FftStatus status) {
  const bool is_refusal = status == FftStatus::InvalidSize || status == FftStatus::NotSupported;
  const ErrorCode code = status == FftStatus::AllocationFailed ? ErrorCode::ResourceExhausted
                         : is_refusal                          ? ErrorCode::Unimplemented
                                                               : ErrorCode::Internal;
  return {code, text("{} failed with status {}", symbol, static_cast<int>(status))};
}

int64_t fft_version() {
  static const int64_t version = find_version();
  return version;
}

FftPlan::FftPlan(const Transform& transform) : transform_(transform) {
  fft().create(&handle_);
  try {
    fft().set_auto_allocation(handle_, 0);
    std::vector<long long> lengths(transform.lengths.begin(), transform.lengths.end());
    const auto type = transform.element == ElementType::C64 ? abi::FftType::C64 : abi::FftType::C128;
    // Without a storage layout, the arrays are dense.
    fft().make_plan(handle_, static_cast<int>(lengths.size()), lengths.data(), nullptr, 1, 0, nullptr, 1, 0, type,
                    transform.batch, &scratch_bytes_);
  } catch (...) {
    clean_up([&] { fft().destroy(handle_); });
    throw;
  }
}

FftPlan::~FftPlan() {
  clean_up([&] { fft().destroy(handle_); });
}

void FftPlan::enqueue(abi::Address operand, abi::Address result, abi::Address scratch, abi::Stream* stream) const {
  const std::lock_guard lock(mutex_);
  fft().set_stream(handle_, stream);
  if (scratch_bytes_ > 0) fft().set_work_area(handle_, block_at(scratch));
  const auto run = [&]<typename Complex>(const Call<abi::FftStatus, abi::FftPlan, Complex*, Complex*, int>& call) {
    call(handle_, reinterpret_cast<Complex*>(operand), reinterpret_cast<Complex*>(result),
         transform_.is_inverse ? abi::kInverse : abi::kForward);
  };
  transform_.element == ElementType::C64 ? run(fft().transform_c64) : run(fft().transform_c128);
}

}  // namespace rabbet::cuda
