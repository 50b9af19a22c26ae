#pragma once

#include <atomic>
#include <span>

#include "kernel/lower/sites.h"
#include "runtime/profile.h"

namespace rabbet::cpu {

// A sampling profiler for one run. While this object lives, a background thread reads `site`, where the generated code
// records its kernel and source line, about ten thousand times a second, and counts the samples in `times`.
class Sampling {
 public:
  Sampling(std::span<const runtime::Kernel> kernels, std::span<runtime::KernelTime> times,
           const std::atomic<int64_t>& site);
  ~Sampling();
  Sampling(const Sampling&) = delete;
  Sampling& operator=(const Sampling&) = delete;

  void take_sample() const;

 private:
  std::span<runtime::KernelTime> times_;
  const std::atomic<int64_t>& site_;
};

}  // namespace rabbet::cpu
