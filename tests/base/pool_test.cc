#include "support/pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <memory>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "support/standalone/library.h"

namespace rabbet::support {
namespace {

class PoolTest : public testing::Test {
 protected:
  ~PoolTest() override { pool_->close(); }

  void resize(int threads) { ASSERT_EQ(pool_->resize(threads, {}), threads); }

  // Calls `work(worker, index)`.
  template <typename Work>
  void for_each(int64_t count, const Work& work, ThreadRange thread_range = {}, int64_t most_threads = kMostThreads) {
    const Task task = [](void* closure, int64_t worker, int64_t begin, int64_t end) {
      EXPECT_LT(begin, end);
      for (int64_t i = begin; i < end; ++i) (*static_cast<const Work*>(closure))(worker, i);
    };
    pool_->run(thread_range, most_threads, task, const_cast<Work*>(&work), count);
  }

  // Returns only if `threads` threads are in the job at once, and gives them.
  std::set<std::thread::id> meet(int threads, ThreadRange thread_range = {}) {
    std::latch all_here(threads);
    std::vector<std::thread::id> ids(threads);
    const auto arrive = [&](int64_t worker, int64_t /*index*/) {
      ids.at(worker) = std::this_thread::get_id();
      all_here.arrive_and_wait();
    };
    for_each(threads, arrive, thread_range);
    return {ids.begin(), ids.end()};
  }

  // Neither the visits nor the workers' flags are atomic, so TSan sees any two calls that should not overlap.
  void cover(int count, int depth, int most_threads) {
    std::vector<int> visits(count);
    std::vector<char> is_working(most_threads);
    const auto visit = [&](int64_t worker, int64_t index) {
      EXPECT_EQ(std::exchange(is_working.at(worker), 1), 0);
      if (depth > 0 && index % 7 == 0) cover(count / 3, depth - 1, 1 + static_cast<int>(index) % 70);
      ++visits[index];
      is_working[worker] = 0;
    };
    for_each(count, visit, {}, most_threads);
    EXPECT_EQ(std::ranges::count(visits, 1), count);
  }

  std::unique_ptr<Pool> pool_ = std::make_unique<Pool>();
};

TEST_F(PoolTest, CoversEachRangeOnceWhileCallersAndWorkersComeAndGo) {
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int count = 1; count < 1500; ++count) cover(count, 0, 5);
    });
  }
  for (const int threads : {4, 2, 1, 3, 5}) resize(threads);
  callers.clear();
  EXPECT_EQ(pool_->resize(0, {}), 1);
}

TEST_F(PoolTest, CoversMoreNestedJobsThanItHasSlots) {
  resize(64);
  std::vector<std::jthread> callers(40);
  for (std::jthread& caller : callers) caller = std::jthread([&] { cover(150, 2, 64); });
}

TEST_F(PoolTest, HelpsTwoCallersAtOnce) {
  resize(3);
  std::latch all_here(4);
  const auto call = [&] { for_each(2, [&](int64_t, int64_t) { all_here.arrive_and_wait(); }); };
  const std::jthread other(call);
  call();
}

TEST_F(PoolTest, ACallerHelpsWithTheJobsThatAreNestedInItsOwn) {
  resize(2);
  std::latch both_started(2);
  for_each(2, [&](int64_t worker, int64_t /*index*/) {
    both_started.arrive_and_wait();
    if (worker == 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));  // For the caller to fall asleep.
    EXPECT_EQ(meet(2).size(), 2);
  });
}

TEST_F(PoolTest, ACallerLeavesAStrangersJobAlone) {
  resize(2);
  std::latch both_started(2), stranger_is_done(1);
  const std::jthread stranger([&] {
    both_started.wait();
    for_each(200, [self = std::this_thread::get_id()](int64_t, int64_t) {
      EXPECT_EQ(std::this_thread::get_id(), self);
      std::this_thread::yield();
    });
    stranger_is_done.count_down();
  });
  for_each(2, [&](int64_t worker, int64_t /*index*/) {
    both_started.arrive_and_wait();
    if (worker == 1) stranger_is_done.wait();
  });
}

TEST_F(PoolTest, CrewsKeepToTheirOwnThreads) {
  resize(6);
  std::set<std::thread::id> all = meet(3, {0, 3});
  EXPECT_EQ(meet(3, {0, 3}), all);
  all.merge(meet(3, {3, 3}));
  EXPECT_EQ(all.size(), 5);
}

TEST_F(PoolTest, EachThreadStartsOnTheSameTileEveryTime) {
  constexpr int kThreads = 4, kTiles = 100;
  resize(kThreads);
  for (int trip = 0; trip < 20; ++trip) {
    std::latch all_here(kThreads);
    std::vector<int64_t> firsts(kThreads, -1);
    for_each(kTiles, [&](int64_t worker, int64_t tile) {
      if (firsts[worker] >= 0) return;
      firsts[worker] = tile;
      all_here.arrive_and_wait();
    });
    EXPECT_EQ(firsts, (std::vector<int64_t>{0, 25, 50, 75}));
  }
}

TEST_F(PoolTest, AStalledThreadHoldsUpOnlyAQuarterOfItsShare) {
  constexpr int kTiles = 640;
  resize(2);
  std::atomic<int> done = 0;
  for_each(kTiles, [&](int64_t worker, int64_t /*tile*/) {
    while (worker == 0 && done < kTiles - kTiles / 8) std::this_thread::yield();
    ++done;
  });
  EXPECT_EQ(done, kTiles);
}

TEST(Library, GivesEachWorkerScratchOfItsOwnAndItsFloatMode) {
  static constexpr int kThreads = 3, kBytes = 3 << 20;
  static std::atomic<int> arrivals;
  static constexpr Task kMeet = [](void* context, int64_t worker, int64_t begin, int64_t) {
    char* const own = static_cast<Context*>(context)->scratch[worker];
    std::fill_n(own, kBytes, static_cast<char>(begin));
    for (++arrivals; arrivals < kThreads;) std::this_thread::yield();
    EXPECT_EQ(std::count(own, own + kBytes, begin), kBytes);
    EXPECT_EQ(float_mode(), standard_float_mode(true));
  };
  const Entry entry = [](void* const*, void*, Context* context) {
    rabbet_parallel_for(context, kMeet, context, kThreads);
    return kOk;
  };
  const Library library = {.worker_memory = {.scratch_bytes = kBytes}};
  for (const int threads : {7, kThreads}) EXPECT_EQ(library.set_threads(threads), threads);
  std::vector<char> workspace(kBytes);
  arrivals = 0;
  ExportedProgram{.entry = entry, .flushes_subnormals = true}.run(nullptr, workspace.data(), /*may_use_threads=*/true);
  EXPECT_EQ(arrivals, kThreads);
  library.set_threads(1);
}

}  // namespace
}  // namespace rabbet::support
