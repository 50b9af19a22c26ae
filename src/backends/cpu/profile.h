#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "kernel/lower/lower.h"
#include "runtime/profile.h"

namespace rabbet::cpu {

// Chooses the steps of `plan` that are to be timed, and numbers them in `lowered`.
std::vector<runtime::Kernel> list_kernels(const plan::ProgramPlan& plan, kernel::Lowered& lowered);

// Shares out the time of one run among the kernels, as generated code enters and leaves them.
class Stopwatch {
 public:
  explicit Stopwatch(std::span<runtime::KernelTime> times) : times_(times) {}

  // Enters a kernel, or with kernel::kLeave leaves the one last entered.
  void mark(int64_t kernel);

 private:
  std::span<runtime::KernelTime> times_;
  std::vector<int64_t> entered_;
  std::chrono::steady_clock::time_point last_;
};

}  // namespace rabbet::cpu
