#include "base/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <latch>
#include <thread>

namespace rabbet {
namespace {

bool covers_once(ThreadPool& pool, int64_t count) {
  std::vector<std::atomic<int>> visits(count);
  std::atomic<bool> saw_empty_range = false;
  pool.parallel_for(count, [&](int64_t begin, int64_t end) {
    if (begin >= end) saw_empty_range = true;
    for (int64_t i = begin; i < end; ++i) ++visits[i];
  });
  return !saw_empty_range && std::all_of(visits.begin(), visits.end(), [](int times) { return times == 1; });
}

// Returns only if all of the pool's threads run `action` at once.
void on_every_thread(ThreadPool& pool, FunctionRef<void()> action) {
  std::latch all_here(pool.threads());
  pool.parallel_for(pool.threads(), [&](int64_t, int64_t) {
    all_here.arrive_and_wait();
    action();
  });
}

TEST(ThreadPool, CoversEachIndexOnce) {
  for (const int threads : {1, 2, 3, 24}) {
    ThreadPool pool(threads);
    for (int64_t count = 0; count < 500; ++count) ASSERT_TRUE(covers_once(pool, count)) << threads << ", " << count;
  }
}

TEST(ThreadPool, CutsTheLongestRangeWithoutOverflow) {
  std::atomic<int64_t> total = 0;
  std::atomic<bool> is_ordered = true;
  ThreadPool(3).parallel_for(INT64_MAX, [&](int64_t begin, int64_t end) {
    if (begin < 0 || end <= begin) is_ordered = false;
    total += end - begin;
  });
  EXPECT_TRUE(is_ordered);
  EXPECT_EQ(total, INT64_MAX);
}

TEST(ThreadPool, WakesEveryWorkerAndGivesItTheCallersRounding) {
  ThreadPool pool(9);
  for (const int mode : {FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST}) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));  // For the workers to fall asleep.
    const auto thirds = [] {
      const volatile float one = 1;
      return std::pair(one / 3, -one / 3);
    };
    std::fesetround(mode);
    const auto expected = thirds();
    std::atomic<int> agreeing = 0;
    on_every_thread(pool, [&] { agreeing += thirds() == expected; });
    EXPECT_EQ(agreeing, 9);
  }
}

TEST(ThreadPool, MayBeCalledFromATaskAndFromManyThreads) {
  ThreadPool pool(3);
  std::atomic<int> failures = 0;
  on_every_thread(pool, [&] { failures += !covers_once(pool, 100); });
  std::vector<std::thread> callers;
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back([&] {
      for (int round = 0; round < 300; ++round) failures += !covers_once(pool, round);
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(failures, 0);
}

TEST(ThreadPool, AForkedChildGetsWorkersOfItsOwn) {
  ThreadPool pool(3);
  on_every_thread(pool, [] {});
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(60);
    on_every_thread(pool, [] {});
    _exit(covers_once(pool, 100) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace rabbet
