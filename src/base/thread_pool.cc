#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <vector>

#include "base/per_process.h"
#include "base/processor.h"
#include "support/pool.h"

namespace rabbet {
namespace {

// LLVM recurses deeply.
constexpr int64_t kStackBytes = int64_t{15} << 20;

struct Workers {
  explicit Workers(int threads) { pool.resize(threads, {.stack_bytes = kStackBytes}); }
  ~Workers() { pool.close(); }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  support::Pool pool;
};

}  // namespace

struct ThreadPool::State {
  int threads = 1;
  PerProcess<Workers> workers;
};

ThreadPool::ThreadPool(int threads) : state_(std::make_unique<State>()) {
  state_->threads = std::clamp(threads, 1, support::kMostThreads);
}

ThreadPool::~ThreadPool() = default;

ThreadPool& ThreadPool::shared() {
  // Never destroyed: other threads may still be running programs when the process exits.
  static ThreadPool& pool = *new ThreadPool(default_thread_count());
  return pool;
}

int ThreadPool::threads() const { return state_->threads; }

void ThreadPool::run(support::ThreadRange thread_range, int64_t most_threads, support::Task task, void* closure,
                     int64_t count) {
  if (count > 1 && most_threads > 1 && threads() > 1) {
    state_->workers.get(threads()).pool.run(thread_range, most_threads, task, closure, count);
  } else if (count > 0) {
    task(closure, 0, 0, count);
  }
}

void ThreadPool::parallel_for(int64_t count, FunctionRef<void(int64_t begin, int64_t end)> task) {
  const auto call = [](void* closure, int64_t /*worker*/, int64_t begin, int64_t end) {
    (*static_cast<decltype(task)*>(closure))(begin, end);
  };
  run({}, threads(), call, &task, count);
}

void ThreadPool::for_each(size_t count, FunctionRef<void(size_t number)> task) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  parallel_for(std::min<int64_t>(threads(), static_cast<int64_t>(count)), [&](int64_t, int64_t) {
    for (size_t i = next++; i < count; i = next++) {
      try {
        task(i);
      } catch (...) {
        failures[i] = std::current_exception();
      }
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace rabbet
