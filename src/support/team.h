#pragma once

#include <cstddef>
#include <cstdint>

#include "support/context.h"

namespace rabbet::support {

// Up to `size` threads that work on one thing.
struct Team {
  Context* context = nullptr;
  int64_t size = 1;

  // Calls `work(member, job)` for each job below `jobs`. No two calls at one time have the same member, so that may
  // index scratch memory. Members take a few jobs at a time, and one that starts late takes fewer.
  template <typename Work>
  void share(int64_t jobs, const Work& work) const {
    if (size == 1 || jobs == 1) {
      for (int64_t job = 0; job < jobs; ++job) work(0, job);
      return;
    }
    struct Queue {
      const Work& work;
      int64_t jobs, helping;
      alignas(64) int64_t next;
    } queue{work, jobs, 1 + jobs / (8 * size), 0};
    const Task drain = [](void* closure, int64_t /*worker*/, int64_t member, int64_t /*end*/) {
      Queue& shared = *static_cast<Queue*>(closure);
      for (int64_t job; (job = __atomic_fetch_add(&shared.next, shared.helping, __ATOMIC_RELAXED)) < shared.jobs;) {
        for (const int64_t end = job + shared.helping; job < end && job < shared.jobs; ++job) shared.work(member, job);
      }
    };
    rabbet_parallel_for(context, drain, &queue, size < jobs ? size : jobs);
  }

  // Calls `work(begin, end)` on ranges that cover [0, count). Where there are several, each has thousands of elements.
  template <typename Work>
  void split(int64_t count, const Work& work) const {
    const int64_t parts = size == 1 || count < 2 * kShortestPart ? 1 : count / kShortestPart;
    share(parts, [&](int64_t /*member*/, int64_t part) {
      work(part * kShortestPart, part + 1 == parts ? count : (part + 1) * kShortestPart);
    });
  }

  static constexpr int64_t kShortestPart = 4096;
};

// Hands out consecutive arrays of one member's scratch memory.
class Scratch {
 public:
  Scratch(void* memory, int64_t member, int64_t bytes_per_member)
      : next_(static_cast<std::byte*>(memory) + -reinterpret_cast<uintptr_t>(memory) % kScratchAlignment +
              member * bytes_per_member) {}

  template <typename T>
  T* take(int64_t count) {
    T* array = reinterpret_cast<T*>(next_);
    next_ += count * sizeof(T);
    return array;
  }

 private:
  std::byte* next_;
};

}  // namespace rabbet::support
