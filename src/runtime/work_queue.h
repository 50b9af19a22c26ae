#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "base/function_ref.h"
#include "base/stack.h"

namespace rabbet::runtime {

// Polls `condition` for at most `limit`, giving way to other threads. Waking a sleeper takes tens of microseconds.
void spin_until(FunctionRef<bool()> condition, std::chrono::nanoseconds limit);

// Tasks that start in order, on threads that are made when first needed. Unlike those of the ThreadPool, they may
// block, and whoever pushes them does not wait.
class WorkQueue {
 public:
  explicit WorkQueue(int threads) : most_threads_(threads) {}
  // Runs the tasks that are left.
  ~WorkQueue();
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  // `task` must not throw.
  void push(std::function<void()> task);
  // Whether the caller is one of this queue's tasks, or of any queue's. It might deadlock if it waited for another.
  bool is_current() const;
  static bool is_any_current();

 private:
  void serve();

  const int most_threads_;
  std::mutex mutex_;
  std::condition_variable pushed_;
  std::deque<std::function<void()>> tasks_;
  std::atomic<bool> has_tasks_ = false;
  bool closing_ = false;
  std::deque<Thread> threads_;
};

}  // namespace rabbet::runtime
