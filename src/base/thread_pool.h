#pragma once

#include <cstdint>
#include <memory>

#include "base/function_ref.h"
#include "support/context.h"

namespace rabbet {

// A support::Pool whose workers start when they are first needed, and again in a forked child.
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

  // As Pool::run. Any thread may call these, also from a task. Tasks must not throw.
  void run(support::ThreadRange thread_range, int64_t most_threads, support::Task task, void* closure, int64_t count);
  void parallel_for(int64_t count, FunctionRef<void(int64_t begin, int64_t end)> task);
  // Runs long tasks of unequal lengths: each thread takes the next number when it is free. Once all are done, this
  // rethrows the exception of the lowest-numbered task that failed.
  void for_each(size_t count, FunctionRef<void(size_t number)> task);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rabbet
