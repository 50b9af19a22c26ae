#pragma once

#include <cstddef>
#include <cstdint>

#include "support/context.h"

namespace rabbet::support {

// Up to `size` threads that work on one thing. A program says how many its work could feed, and the host how many there
// are, so compiled code suits any machine.
struct Team {
  Team(Context* context, int64_t useful_threads)
      : context(context), size(useful_threads < context->threads ? useful_threads : context->threads) {
    if (size < 1) size = 1;
  }

  // The team for each of `jobs` that this one shares out. It has helpers only if some threads would be left idle.
  Team within(int64_t jobs, int64_t useful_threads) const {
    return {context, jobs < 2 * context->threads || size < context->threads ? useful_threads : 1};
  }

  // Calls `work(member, job)` for each job below `jobs`. No two calls at one time have the same member, so that may
  // index scratch memory.
  template <typename Work>
  void share(int64_t jobs, const Work& work) const {
    const Task task = [](void* closure, int64_t member, int64_t begin, int64_t end) {
      for (int64_t job = begin; job < end; ++job) (*static_cast<const Work*>(closure))(member, job);
    };
    void* const closure = const_cast<Work*>(&work);
    size > 1 && jobs > 1 ? context->parallel_for(context, task, closure, jobs, size) : task(closure, 0, 0, jobs);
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

  Context* context;
  int64_t size;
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
