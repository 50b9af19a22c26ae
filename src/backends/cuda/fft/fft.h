#pragma once

#include <mutex>

#include "backends/cuda/driver/driver.h"
#include "backends/cuda/fft/abi.h"
#include "backends/cuda/program.h"

namespace rabbet::cuda {

namespace abi {
Error error_of(const char* symbol, FftStatus status);
}  // namespace abi

// Zero if no cuFFT that suits the driver is installed.
int64_t fft_version();

// A Transform in cuFFT's terms. Its functions need an Access.
class FftPlan {
 public:
  // Throws Unimplemented if the library is missing, or cannot do it.
  explicit FftPlan(const Transform& transform);
  ~FftPlan();
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;

  int64_t scratch_bytes() const { return static_cast<int64_t>(scratch_bytes_); }
  void enqueue(abi::Address operand, abi::Address result, abi::Address scratch, abi::Stream* stream) const;

 private:
  const Transform& transform_;
  abi::FftPlan handle_ = 0;
  size_t scratch_bytes_ = 0;
  mutable std::mutex mutex_;  // The stream and the scratch are part of the library's plan.
};

}  // namespace rabbet::cuda
