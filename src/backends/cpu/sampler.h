#pragma once

#include <atomic>
#include <span>

#include "kernel/lower/sites.h"
#include "runtime/profile.h"

namespace rabbet::cpu {

// While it lasts, a thread in the background looks at one run's `site` about ten thousand times a second, and counts
// what it finds in the samples of `times`.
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
