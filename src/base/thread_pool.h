#pragma once

#include <cstdint>
#include <memory>

#include "base/function_ref.h"

namespace rabbet {

// Workers that share out one range at a time with the thread that asked. They spin briefly, then sleep.
class ThreadPool {
 public:
  // `threads` counts the caller, so 1 starts no worker.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // The process's pool. Its size is RABBET_THREADS, or else what CPU affinity and the cgroup quota allow.
  static ThreadPool& shared();

  int threads() const;

  // Calls `task(begin, end)` on disjoint, non-empty ranges that cover [0, count), and returns when all have. Any
  // thread may call it, also from a task. Tasks must not throw, and run with the caller's floating-point mode.
  void parallel_for(int64_t count, FunctionRef<void(int64_t begin, int64_t end)> task);
  // The same, with a number below threads() that no two calls of `task` have at once. The caller's is 0.
  void parallel_for(int64_t count, FunctionRef<void(int64_t worker, int64_t begin, int64_t end)> task);
  // For long tasks of unequal lengths: each thread takes the next number when it is free. Once all are done, it throws
  // what the lowest that failed threw.
  void for_each(size_t count, FunctionRef<void(size_t number)> task);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rabbet
