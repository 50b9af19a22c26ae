#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/sampler.h"
#include "runtime/profile.h"
#include "support/context.h"

// Shares out the time of one run among the kernels, as generated code enters and leaves them.
//
// It can also predict the run on cores that this machine lacks. One thread then runs each parallel job in the units
// that the pool would make of it, and times them. The clock is set back to when the last would have ended:
//
//   measured    |-- 0 --|- 1 -|--- 2 ---|- 3 -|
//   core 0      |-- 0 --|- 3 -|
//   core 1       |- 1 -|--- 2 ---|+                 It starts a hand-off late, and then the caller hears of its end.
//
// That leaves out memory bandwidth, and the traffic between the cores' caches.

namespace rabbet::cpu {

class Stopwatch {
 public:
  // `predicted_cores` is 0 to measure the run as it is.
  Stopwatch(std::span<const runtime::Kernel> kernels, std::span<runtime::KernelTime> times, std::atomic<int64_t>& site,
            int predicted_cores);

  void enter(int64_t kernel);
  // Leaves the kernel that was entered last.
  void leave();
  // divide() splits the time since the current kernel was entered among kernels that ran concurrently, by weight.
  struct Share {
    int64_t kernel;
    double weight;
  };
  void divide(std::span<const Share> shares);

  int predicted_cores() const { return predicted_cores_; }
  // Replaces Pool::run: runs the job on this thread, and adjusts the clock to its predicted parallel time.
  void predict(support::Task task, void* closure, int64_t count, int64_t most_threads);

 private:
  double now() const;
  void charge_current_kernel();
  double seconds_on_threads(std::span<const double> units, int64_t threads, double start) const;

  std::span<runtime::KernelTime> times_;
  std::atomic<int64_t>& site_;
  std::optional<Sampling> sampling_;
  std::vector<int64_t> entered_;
  double last_charge_ = 0;

  int predicted_cores_;
  int64_t free_cores_;             // The predicted cores available to the current task.
  std::vector<double> last_work_;  // When each thread last had work, or -inf if it has slept since.
  double last_job_end_ = 0;
  double seconds_saved_ = 0;
};

}  // namespace rabbet::cpu
