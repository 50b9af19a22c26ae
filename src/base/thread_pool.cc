#include "base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <vector>

#include "base/per_process.h"
#include "base/processor.h"
#include "support/processor.h"

// A range is cut into units, and each thread owns an equal share of them, the same on every call. A thread takes half
// of what is left of its own share at a time, and then of the others'. Only a thread that has taken units looks at the
// job, so the caller need not wait for any other.

namespace rabbet {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kUnitsPerThread = 16;
constexpr int kWokenPerThread = 4;
constexpr size_t kStackBytes = size_t{16} << 20;
constexpr size_t kCacheLine = 128;  // Neighbouring lines are fetched in pairs.
constexpr auto kSpinTime = std::chrono::microseconds(100);

// A job's number and a count of units, in one word, so that a late thread cannot mistake one job for another.
struct Stamp {
  uint64_t job : 48 = 0;
  uint64_t units : 16 = 0;
};
static_assert(kMaxThreads * kUnitsPerThread < 1 << 16 && std::atomic<Stamp>::is_always_lock_free);

// Where one thread waits for a condition: by spinning at first, then asleep.
class Waiter {
 public:
  void wait_until(FunctionRef<bool()> is_ready) {
    if (spin_until(is_ready)) return;
    std::unique_lock lock(mutex_);
    asleep_ = true;
    woken_.wait(lock, is_ready);
    asleep_ = false;
  }

  // Call it after making the condition hold.
  void wake() {
    if (!asleep_) return;
    {
      const std::lock_guard sleeper_is_waiting(mutex_);
    }
    woken_.notify_one();
  }

 private:
  static bool spin_until(FunctionRef<bool()> is_ready) {
    if (is_ready()) return true;
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int i = 0; i < 256; ++i) {
        if (is_ready()) return true;
        support::spin_hint();
      }
      std::this_thread::yield();  // The thread that we wait for may need this core.
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
  }

  std::atomic<bool> asleep_ = false;
  std::mutex mutex_;
  std::condition_variable woken_;
};

using Task = FunctionRef<void(int64_t worker, int64_t begin, int64_t end)>;

// The threads of one process. Member 0 is whichever thread calls `run`.
class Team {
 public:
  explicit Team(int threads) : members_(threads) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kStackBytes);
    // Workers inherit this mask, which leaves signals to the host program's threads.
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    for (int i = 1; i < threads; ++i) {
      Member& member = members_[i];
      member.team = this;
      // If the system refuses a thread, the others take its share.
      member.is_running = pthread_create(&member.thread, &attributes, start, &member) == 0;
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    pthread_attr_destroy(&attributes);
  }

  ~Team() {
    stopping_ = true;
    for (Member& member : members_) {
      member.waiter.wake();
      if (member.is_running) pthread_join(member.thread, nullptr);
    }
  }

  // Does nothing and returns false if the team is at work already.
  bool run(int64_t count, Task task) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    const int units = static_cast<int>(std::min<int64_t>(count, size() * kUnitsPerThread));
    task_ = &task;
    count_ = count;
    float_mode_ = support::float_mode();
    unfinished_.store(units, std::memory_order_relaxed);
    const Stamp stamp = {posted_.load(std::memory_order_relaxed).job + uint64_t{1}, static_cast<uint64_t>(units)};
    posted_ = stamp;
    take_part(0, stamp);
    members_[0].waiter.wait_until([&] { return unfinished_ == 0; });
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  struct Member {
    // How many units of this member's share are taken. None are, if it names an earlier job.
    alignas(kCacheLine) std::atomic<Stamp> taken = Stamp();
    alignas(kCacheLine) Waiter waiter;
    Team* team = nullptr;
    pthread_t thread{};
    bool is_running = false;
  };

  int size() const { return static_cast<int>(members_.size()); }

  static void* start(void* argument) {
    auto* member = static_cast<Member*>(argument);
    member->team->serve(static_cast<int>(member - member->team->members_.data()));
    return nullptr;
  }

  void serve(int self) {
    Stamp stamp;
    while (true) {
      const uint64_t last_job = stamp.job;
      members_[self].waiter.wait_until([&] {
        stamp = posted_;
        return (stamp.job != last_job && self < stamp.units) || stopping_;
      });
      if (stopping_) return;
      take_part(self, stamp);
    }
  }

  void take_part(int self, Stamp stamp) {
    const int shares = std::min<int>(size(), stamp.units);
    // Waking spreads as a tree, as each sleeper costs its waker a system call.
    const int first_child = self * kWokenPerThread + 1;
    for (int i = first_child; i < std::min(shares, first_child + kWokenPerThread); ++i) members_[i].waiter.wake();
    for (int i = 0; i < shares && (i == 0 || unfinished_.load(std::memory_order_relaxed) > 0); ++i) {
      const int done = drain(self, (self + i) % shares, shares, stamp);
      if (done > 0 && unfinished_.fetch_sub(done) == done) members_[0].waiter.wake();
    }
  }

  // Runs units of one share until none is left, and returns how many.
  int drain(int self, int share, int shares, Stamp stamp) {
    const int units = stamp.units;
    const int first = share * units / shares;
    const int length = (share + 1) * units / shares - first;
    std::atomic<Stamp>& taken = members_[share].taken;
    int done = 0;
    for (Stamp seen = taken.load(); seen.job <= stamp.job;) {
      const int begin = seen.job == stamp.job ? static_cast<int>(seen.units) : 0;
      if (begin == length) break;
      const int end = begin + (length - begin + 1) / 2;
      if (!taken.compare_exchange_weak(seen, {stamp.job, static_cast<uint64_t>(end)})) continue;
      if (support::float_mode() != float_mode_) support::set_float_mode(float_mode_);
      (*task_)(self, start_of(first + begin, units), start_of(first + end, units));
      done += end - begin;
      seen = taken.load();
    }
    return done;
  }

  int64_t start_of(int64_t unit, int64_t units) const { return count_ / units * unit + count_ % units * unit / units; }

  std::vector<Member> members_;
  alignas(kCacheLine) std::atomic<bool> busy_ = false;
  alignas(kCacheLine) std::atomic<int> unfinished_ = 0;
  alignas(kCacheLine) std::atomic<Stamp> posted_ = Stamp();
  std::atomic<bool> stopping_ = false;
  const Task* task_ = nullptr;
  int64_t count_ = 0;
  uint64_t float_mode_ = 0;
};

}  // namespace

struct ThreadPool::State {
  int threads = 1;
  PerProcess<Team> team;
};

ThreadPool::ThreadPool(int threads) : state_(std::make_unique<State>()) {
  state_->threads = std::clamp(threads, 1, kMaxThreads);
}

ThreadPool::~ThreadPool() = default;

ThreadPool& ThreadPool::shared() {
  // Never destroyed: other threads may still be running programs when the process exits.
  static ThreadPool& pool = *new ThreadPool(default_thread_count());
  return pool;
}

int ThreadPool::threads() const { return state_->threads; }

void ThreadPool::parallel_for(int64_t count, FunctionRef<void(int64_t begin, int64_t end)> task) {
  parallel_for(count, [&](int64_t /*worker*/, int64_t begin, int64_t end) { task(begin, end); });
}

void ThreadPool::parallel_for(int64_t count, Task task) {
  if (count <= 0) return;
  if (count == 1 || threads() == 1 || !state_->team.get(threads()).run(count, task)) task(0, 0, count);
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
