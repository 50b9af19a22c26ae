#include "backends/cpu/stopwatch.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <queue>
#include <thread>
#include <utility>

#include "base/arithmetic.h"
#include "base/thread_pool.h"
#include "support/pool.h"

namespace rabbet::cpu {
namespace {

constexpr double kSpinSeconds = 1e-9 * support::Waiter::kSpinNanoseconds;

double clock_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The seconds that an empty job takes when a second thread must take part, with that thread spinning or asleep.
struct HandOff {
  double spinning, asleep;
};

double time_hand_off(ThreadPool& pool, int trials, std::chrono::microseconds pause) {
  std::vector<double> times;
  while (std::ssize(times) < trials) {
    if (pause.count() > 0) std::this_thread::sleep_for(pause);
    std::atomic<int> arrivals = 0;
    const double start = clock_seconds();
    pool.parallel_for(2, [&](int64_t begin, int64_t end) {
      arrivals += static_cast<int>(end - begin);
      // Yield now and then, as the two threads may share a core.
      for (int spins = 1; arrivals < 2; ++spins) spins % 256 == 0 ? std::this_thread::yield() : support::spin_hint();
    });
    times.push_back(clock_seconds() - start);
  }
  std::ranges::sort(times);
  // Take the lower quartile, as in the slow trials the system put both threads on one core.
  return times[times.size() / 4];
}

const HandOff& hand_off() {
  static const HandOff measured = [] {
    // The system may keep both threads of a pool on one core throughout, so this takes the median of several pools.
    std::array<HandOff, 5> trials;
    for (HandOff& trial : trials) {
      ThreadPool pool(2);
      trial = {time_hand_off(pool, 201, {}), time_hand_off(pool, 9, std::chrono::microseconds(500))};
    }
    std::ranges::sort(trials, {}, &HandOff::spinning);
    return trials[trials.size() / 2];
  }();
  return measured;
}

}  // namespace

Stopwatch::Stopwatch(std::span<const runtime::Kernel> kernels, std::span<runtime::KernelTime> times,
                     std::atomic<int64_t>& site, int predicted_cores)
    : times_(times),
      site_(site),
      predicted_cores_(predicted_cores),
      free_cores_(predicted_cores),
      last_work_(predicted_cores, -HUGE_VAL) {
  if (predicted_cores > 1) hand_off();
  if (!times.empty() && std::ranges::any_of(kernels, [](const auto& kernel) { return !kernel.lines.empty(); }))
    sampling_.emplace(kernels, times, site);
}

double Stopwatch::now() const { return clock_seconds() - seconds_saved_; }

void Stopwatch::charge_current_kernel() {
  const double time = now();
  if (!entered_.empty()) times_[entered_.back()].seconds += time - last_charge_;
  last_charge_ = time;
}

void Stopwatch::enter(int64_t kernel) {
  if (times_.empty()) return;
  site_.store(kernel::kNoSite, std::memory_order_relaxed);
  charge_current_kernel();
  entered_.push_back(kernel);
  site_.store(kernel::site_of(kernel), std::memory_order_relaxed);
  ++times_[kernel].calls;
}

void Stopwatch::leave() {
  if (times_.empty()) return;
  site_.store(kernel::kNoSite, std::memory_order_relaxed);
  charge_current_kernel();
  entered_.pop_back();
  if (!entered_.empty()) site_.store(kernel::site_of(entered_.back()), std::memory_order_relaxed);
}

void Stopwatch::divide(std::span<const Share> shares) {
  if (times_.empty()) return;
  const double time = now(), seconds = time - std::exchange(last_charge_, time);
  double total = 0;
  for (const Share& share : shares) total += share.weight;
  for (const auto [kernel, weight] : shares) times_[kernel].seconds += seconds * weight / total;
}

void Stopwatch::predict(support::Task task, void* closure, int64_t count, int64_t most_threads) {
  const int64_t threads = std::min({count, most_threads, free_cores_});
  if (threads <= 1) return task(closure, 0, 0, count);
  const double start = now();
  const int64_t cores = std::exchange(free_cores_, free_cores_ / threads);
  std::vector<double> units(std::min(count, threads * support::Pool::kUnitsPerShare));
  double time = now();
  for (int64_t i = 0; i < std::ssize(units); ++i) {
    task(closure, 0, count * i / std::ssize(units), count * (i + 1) / std::ssize(units));
    const double end = now();
    units[i] = end - std::exchange(time, end);
  }
  free_cores_ = cores;

  if (start - last_job_end_ > kSpinSeconds) std::ranges::fill(last_work_, -HUGE_VAL);
  last_job_end_ = start + seconds_on_threads(units, threads, start);
  std::fill_n(last_work_.begin(), threads, last_job_end_);
  seconds_saved_ += now() - last_job_end_;
}

// Simulates the pool. Each unit goes to the thread that is free first, which approximates work stealing.
double Stopwatch::seconds_on_threads(std::span<const double> units, int64_t threads, double start) const {
  std::priority_queue<double, std::vector<double>, std::greater<>> free_at;
  std::vector<double> starts(threads);
  for (int64_t i = 0; i < threads; ++i) {
    const bool is_awake = start - last_work_[i] < kSpinSeconds * support::Waiter::kMostSpins;
    const double woken = is_awake ? 0 : starts[(i - 1) / support::Pool::kWokenPerThread] + hand_off().asleep;
    starts[i] = i == 0 ? 0 : std::max(woken, hand_off().spinning / 2);
    free_at.push(starts[i]);
  }
  double end = 0;
  for (const double unit : units) {
    const double time = free_at.top() + unit;
    free_at.pop();
    free_at.push(time);
    end = std::max(end, time);
  }
  // A handoff moves a cache line about four times. Each thread of a group moves one more to signal that it is done.
  // Where there are several groups, each moves one as the caller starts its count, and one as it ends.
  const int64_t groups = ceil_divide(threads, support::Pool::kSharesPerGroup);
  const int64_t moves = groups == 1 ? threads : support::Pool::kSharesPerGroup + 2 * groups;
  return end + hand_off().spinning * static_cast<double>(moves) / 4;
}

}  // namespace rabbet::cpu
