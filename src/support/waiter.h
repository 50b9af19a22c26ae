#pragma once

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <cstdint>
#include <ctime>

#include "support/processor.h"

namespace rabbet::support {

// Where one thread waits for a condition: by spinning at first, and then asleep.
class Waiter {
 public:
  // About twice what it takes to fall asleep and be woken.
  static constexpr int64_t kSpinNanoseconds = 100'000;

  // A thread spins again, up to this many times in all, while the pool is at work without it.
  static constexpr int kMostSpins = 20;

  template <typename Condition>
  void wait_until(const Condition& holds) {
    wait_until(holds, [] { return false; });
  }

  template <typename Condition, typename Hint>
  void wait_until(const Condition& holds, const Hint& is_likely_soon) {
    for (int spins = 0; spins == 0 || (spins < kMostSpins && is_likely_soon()); ++spins) {
      if (spin_until(holds)) return;
    }
    pthread_mutex_lock(&mutex_);
    is_asleep_ = true;
    while (!holds()) pthread_cond_wait(&woken_, &mutex_);
    is_asleep_ = false;
    pthread_mutex_unlock(&mutex_);
  }

  // Call it after making the condition hold.
  void wake() {
    if (!is_asleep_) return;
    // The sleeper holds the mutex from its last look at the condition until it can be signalled.
    pthread_mutex_lock(&mutex_);
    pthread_mutex_unlock(&mutex_);
    pthread_cond_signal(&woken_);
  }

 private:
  static int64_t now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec;
  }

  template <typename Condition>
  static bool spin_until(const Condition& holds) {
    if (holds()) return true;
    const int64_t deadline = now() + kSpinNanoseconds;
    do {
      for (int i = 0; i < 256; ++i) {
        if (holds()) return true;
        spin_hint();
      }
      sched_yield();  // The thread that we wait for may need this core.
    } while (now() < deadline);
    return false;
  }

  std::atomic<bool> is_asleep_ = false;
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t woken_ = PTHREAD_COND_INITIALIZER;
};

}  // namespace rabbet::support
