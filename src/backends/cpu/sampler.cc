#include "backends/cpu/sampler.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>

#include "base/per_process.h"
#include "runtime/work_queue.h"

namespace rabbet::cpu {
namespace {

// Linux adds about 50 microseconds to each sleep.
constexpr std::chrono::microseconds kPause(50);
// The sampling thread stays awake for this many pauses after the last run. If each run had to wake it, it would miss
// the start of every run, and the whole of a short one.
constexpr int kMostIdlePauses = 1000;

class Sampler {
 public:
  static Sampler& shared() {
    static auto& instance = *new PerProcess<Sampler>;
    return instance.get();
  }

  void add(const Sampling* run) {
    const std::lock_guard lock(mutex_);
    if (!is_awake_) thread_.push([this] { sample_until_idle(); });
    is_awake_ = true;
    runs_.push_back(run);
  }

  void remove(const Sampling* run) {
    const std::lock_guard lock(mutex_);
    std::erase(runs_, run);
  }

 private:
  void sample_until_idle() {
    for (int idle_pauses = 0;;) {
      std::this_thread::sleep_for(kPause);
      const std::lock_guard lock(mutex_);
      for (const Sampling* run : runs_) run->take_sample();
      idle_pauses = runs_.empty() ? idle_pauses + 1 : 0;
      is_awake_ = idle_pauses < kMostIdlePauses;
      if (!is_awake_) return;
    }
  }

  std::mutex mutex_;
  std::vector<const Sampling*> runs_;
  bool is_awake_ = false;
  runtime::WorkQueue thread_{1};
};

}  // namespace

Sampling::Sampling(std::span<const runtime::Kernel> kernels, std::span<runtime::KernelTime> times,
                   const std::atomic<int64_t>& site)
    : times_(times), site_(site) {
  for (size_t i = 0; i < kernels.size(); ++i) times[i].make_room_for(kernels[i]);
  Sampler::shared().add(this);
}

Sampling::~Sampling() { Sampler::shared().remove(this); }

void Sampling::take_sample() const {
  const int64_t site = site_.load(std::memory_order_relaxed);
  if (site == kernel::kNoSite) return;
  Dims& samples = times_[kernel::kernel_at(site)].samples;
  if (!samples.empty()) ++samples[std::min(kernel::line_at(site), std::ssize(samples) - 1)];
}

}  // namespace rabbet::cpu
