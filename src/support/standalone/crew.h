#pragma once

#include <pthread.h>

#include <cstdint>

#include "support/context.h"
#include "support/processor.h"

namespace rabbet::support {

// The threads of an exported library. They help one caller at a time, and any other works alone. It needs no
// constructor and no memory.
//
// The size of a caller's workspace is fixed in the library's header, so that has only the caller's scratch. Each other
// worker's is on its stack, whose size the crew chooses.
class Crew {
 public:
  static constexpr int kMostWorkers = 255;

  // What each worker is given.
  struct Outfit {
    uint64_t float_mode = 0;
    int64_t stack_bytes = 0, scratch_bytes = 0;
  };

  // Until there are `threads`, counting a caller. Returns how many there then are. It waits for the current job.
  int resize(int threads, const Outfit& outfit) {
    pthread_mutex_lock(&caller_);
    dismiss();
    if (threads > 1) hire(threads <= kMostWorkers ? threads - 1 : kMostWorkers, outfit);
    threads = size_ + 1;
    pthread_mutex_unlock(&caller_);
    return threads;
  }

  void parallel_for(Context* context, Task task, void* closure, int64_t count) {
    if (pthread_mutex_trylock(&caller_) != 0) return task(closure, 0, 0, count);
    if (size_ == 0) {
      pthread_mutex_unlock(&caller_);
      return task(closure, 0, 0, count);
    }
    char* const* const callers_scratch = context->scratch;
    scratch_[0] = callers_scratch[0];
    context->scratch = scratch_;
    Job job = {task, closure, count, 1 + count / (4 * (size_ + 1))};
    post(&job);
    job.work(0);
    post(nullptr);
    await(left_, [&] { return __atomic_load_n(&job.helpers, __ATOMIC_ACQUIRE) == 0; });
    pthread_mutex_unlock(&state_);
    pthread_mutex_unlock(&caller_);
    context->scratch = callers_scratch;
  }

 private:
  struct Job {
    void work(int64_t worker) {
      for (int64_t begin; (begin = __atomic_fetch_add(&next, helping, __ATOMIC_RELAXED)) < count;) {
        task(closure, worker, begin, begin + helping < count ? begin + helping : count);
      }
    }

    Task task;
    void* closure;
    int64_t count, helping;
    int64_t next = 0, helpers = 0;
  };

  void hire(int workers, const Outfit& outfit) {
    outfit_ = outfit;
    // A thread's stack also holds its thread-local variables, and those of every other library.
    constexpr int64_t kSpareStackBytes = 1 << 20;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, outfit.scratch_bytes + outfit.stack_bytes + kSpareStackBytes);
    const auto start = [](void* crew) -> void* { return static_cast<Crew*>(crew)->serve(), nullptr; };
    while (size_ < workers && pthread_create(&workers_[size_], &attributes, start, this) == 0) ++size_;
    pthread_attr_destroy(&attributes);
  }

  void dismiss() {
    set_dismissed(true);
    for (; size_ > 0; --size_) pthread_join(workers_[size_ - 1], nullptr);
    set_dismissed(false);
    numbered_ = 0;
  }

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
    const int worker = __atomic_add_fetch(&numbered_, 1, __ATOMIC_RELAXED);
    scratch_[worker] =
        static_cast<char*>(__builtin_alloca_with_align(outfit_.scratch_bytes + 1, 8 * kScratchAlignment));
    set_float_mode(outfit_.float_mode);
    for (uint64_t heard = 0;;) {
      await(announced_, [&] { return __atomic_load_n(&announcements_, __ATOMIC_ACQUIRE) != heard; });
      heard = announcements_;
      const bool is_dismissed = is_dismissed_;
      Job* const job = job_;
      if (job != nullptr) __atomic_add_fetch(&job->helpers, 1, __ATOMIC_RELAXED);
      pthread_mutex_unlock(&state_);
      if (is_dismissed) return;
      if (job == nullptr) continue;
      job->work(worker);
      pthread_mutex_lock(&state_);
      if (__atomic_sub_fetch(&job->helpers, 1, __ATOMIC_RELEASE) == 0) pthread_cond_signal(&left_);
      pthread_mutex_unlock(&state_);
    }
  }

  pthread_mutex_t caller_ = PTHREAD_MUTEX_INITIALIZER;  // Held by the one that the workers help.
  pthread_t workers_[kMostWorkers] = {};
  int size_ = 0;
  int numbered_ = 0;  // Each worker takes the next number as it starts. The caller has 0.
  Outfit outfit_;
  char* scratch_[kMostWorkers + 1] = {};

  pthread_mutex_t state_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t announced_ = PTHREAD_COND_INITIALIZER, left_ = PTHREAD_COND_INITIALIZER;
  uint64_t announcements_ = 0;
  Job* job_ = nullptr;
  bool is_dismissed_ = false;
};

}  // namespace rabbet::support
