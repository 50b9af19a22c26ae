#include "runtime/work_queue.h"

#include <thread>
#include <utility>

namespace rabbet::runtime {
namespace {

// How long a thread spins before it sleeps: long enough for Python to come back with its next call.
constexpr std::chrono::microseconds kLinger(100);

thread_local const WorkQueue* current_queue = nullptr;

}  // namespace

void spin_until(FunctionRef<bool()> condition, std::chrono::nanoseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

WorkQueue::~WorkQueue() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  pushed_.notify_all();
  threads_.clear();
}

void WorkQueue::push(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    if (threads_.size() < most_threads_) threads_.emplace_back([this] { serve(); });
    tasks_.push_back(std::move(task));
  }
  has_tasks_ = true;
  pushed_.notify_one();
}

bool WorkQueue::is_current() const { return current_queue == this; }

bool WorkQueue::is_any_current() { return current_queue != nullptr; }

void WorkQueue::serve() {
  current_queue = this;
  while (true) {
    spin_until([this] { return has_tasks_.load(); }, kLinger);
    std::unique_lock lock(mutex_);
    pushed_.wait(lock, [this] { return closing_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    has_tasks_ = !tasks_.empty();
    lock.unlock();
    task();
  }
}

}  // namespace rabbet::runtime
