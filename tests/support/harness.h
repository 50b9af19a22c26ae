#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <vector>

#include "support/dispatch.h"

namespace rabbet::support {

// An array that ends where an unreadable page begins, so that it is aligned to its element only and an overrun faults.
template <typename T>
class Fenced {
 public:
  explicit Fenced(size_t count) : count_(count), bytes_((count * sizeof(T) / page() + 2) * page()) {
    memory_ = static_cast<char*>(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    std::memset(memory_, 0xff, bytes_);
    mprotect(memory_ + bytes_ - page(), page(), PROT_NONE);
  }
  explicit Fenced(const std::vector<T>& items) : Fenced(items.size()) { std::ranges::copy(items, data()); }
  ~Fenced() { munmap(memory_, bytes_); }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;

  T* data() const { return reinterpret_cast<T*>(memory_ + bytes_ - page()) - count_; }
  // Spoils the contents, so that the next run has to write them again.
  std::vector<T> take() const {
    std::vector<T> taken(data(), data() + count_);
    std::memset(static_cast<void*>(data()), 0xff, count_ * sizeof(T));
    return taken;
  }

 private:
  static size_t page() { return sysconf(_SC_PAGESIZE); }

  size_t count_, bytes_;
  char* memory_;
};

// Starts new threads for every job.
inline Context threaded_context() {
  const auto parallel_for = [](Context* /*context*/, Task task, void* closure, int64_t count, int64_t most_threads) {
    const int64_t size = std::min(count, most_threads);
    std::vector<std::jthread> threads;
    threads.reserve(size);
    for (int64_t i = 0; i < size; ++i) threads.emplace_back(task, closure, i, count * i / size, count * (i + 1) / size);
  };
  return {.parallel_for = parallel_for, .threads = 8};
}

template <typename Fields>
std::vector<int64_t> parameters_of(const Fields& fields, const std::vector<int64_t>& rest = {}) {
  std::vector<int64_t> words(sizeof(Fields) / sizeof(int64_t));
  std::memcpy(words.data(), &fields, sizeof(Fields));
  words.insert(words.end(), rest.begin(), rest.end());
  return words;
}

// Runs a routine at each level that the machine has, and calls `check` after each.
template <typename Check>
void run_at_each_level(Routine Routines::* routine, const std::vector<int64_t>& parameters,
                       const std::vector<void*>& buffers, const Check& check) {
  for (const Level level : {Level::Baseline, Level::Avx2, Level::Avx512}) {
    const Routines* routines = routines_at(level);
    if (routines == nullptr) continue;
    SCOPED_TRACE(testing::Message() << "level " << static_cast<int>(level));
    Context context = threaded_context();
    (routines->*routine)(parameters.data(), buffers.data(), &context);
    check();
  }
}

}  // namespace rabbet::support
