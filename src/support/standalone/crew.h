#pragma once

#include <pthread.h>

#include <cstdint>

#include "support/context.h"
#include "support/processor.h"

namespace rabbet::support {

// The threads of an exported library. They help one caller at a time, and any other works alone. It needs no
// constructor and no memory.
class Crew {
 public:
  static constexpr int kMostWorkers = 255;

  // Until there are `threads`, counting a caller. Returns how many there then are. It waits for the current job.
  int resize(int threads, uint64_t float_mode) {
    pthread_mutex_lock(&caller_);
    set_dismissed(true);
    for (; size_ > 0; --size_) pthread_join(workers_[size_ - 1], nullptr);
    set_dismissed(false);
    float_mode_ = float_mode;
    const auto start = [](void* crew) -> void* { return static_cast<Crew*>(crew)->serve(), nullptr; };
    while (size_ + 1 < threads && size_ < kMostWorkers && pthread_create(&workers_[size_], nullptr, start, this) == 0) {
      ++size_;
    }
    threads = size_ + 1;
    pthread_mutex_unlock(&caller_);
    return threads;
  }

  void parallel_for(Task task, void* closure, int64_t count) {
    if (pthread_mutex_trylock(&caller_) != 0) return task(closure, 0, count);
    if (size_ == 0) {
      pthread_mutex_unlock(&caller_);
      return task(closure, 0, count);
    }
    Job job = {task, closure, count, 1 + count / (4 * (size_ + 1))};
    post(&job);
    job.work();
    post(nullptr);
    await(left_, [&] { return __atomic_load_n(&job.helpers, __ATOMIC_ACQUIRE) == 0; });
    pthread_mutex_unlock(&state_);
    pthread_mutex_unlock(&caller_);
  }

 private:
  struct Job {
    void work() {
      for (int64_t begin; (begin = __atomic_fetch_add(&next, helping, __ATOMIC_RELAXED)) < count;) {
        task(closure, begin, begin + helping < count ? begin + helping : count);
      }
    }

    Task task;
    void* closure;
    int64_t count, helping;
    int64_t next = 0, helpers = 0;
  };

  // Spins for about as long as a sleep would cost, then sleeps. It returns with `state_` locked.
  template <typename Condition>
  void await(pthread_cond_t& signal, const Condition& holds) {
    constexpr int kSpins = 4000;
    for (int i = 0; i < kSpins && !holds(); ++i) spin_hint();
    pthread_mutex_lock(&state_);
    while (!holds()) pthread_cond_wait(&signal, &state_);
  }

  void post(Job* job) {
    pthread_mutex_lock(&state_);
    job_ = job;
    if (job != nullptr) announce();
    pthread_mutex_unlock(&state_);
  }

  void set_dismissed(bool is_dismissed) {
    pthread_mutex_lock(&state_);
    is_dismissed_ = is_dismissed;
    announce();
    pthread_mutex_unlock(&state_);
  }

  void announce() {
    __atomic_add_fetch(&announcements_, 1, __ATOMIC_RELEASE);
    pthread_cond_broadcast(&announced_);
  }

  void serve() {
    set_float_mode(float_mode_);
    for (uint64_t heard = 0;;) {
      await(announced_, [&] { return __atomic_load_n(&announcements_, __ATOMIC_ACQUIRE) != heard; });
      heard = announcements_;
      const bool is_dismissed = is_dismissed_;
      Job* const job = job_;
      if (job != nullptr) __atomic_add_fetch(&job->helpers, 1, __ATOMIC_RELAXED);
      pthread_mutex_unlock(&state_);
      if (is_dismissed) return;
      if (job == nullptr) continue;
      job->work();
      pthread_mutex_lock(&state_);
      if (__atomic_sub_fetch(&job->helpers, 1, __ATOMIC_RELEASE) == 0) pthread_cond_signal(&left_);
      pthread_mutex_unlock(&state_);
    }
  }

  pthread_mutex_t caller_ = PTHREAD_MUTEX_INITIALIZER;  // Held by the one that the workers help.
  pthread_t workers_[kMostWorkers] = {};
  int size_ = 0;
  uint64_t float_mode_ = 0;

  pthread_mutex_t state_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t announced_ = PTHREAD_COND_INITIALIZER, left_ = PTHREAD_COND_INITIALIZER;
  uint64_t announcements_ = 0;
  Job* job_ = nullptr;
  bool is_dismissed_ = false;
};

}  // namespace rabbet::support
