#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "support/standalone/library.h"

namespace rabbet::support {
namespace {

char* const kNoScratch[] = {nullptr};

TEST(Crew, CoversEachRangeOnceWhileCallersAndItsSizeComeAndGo) {
  Crew crew;
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int count = 1; count < 1500; ++count) {
        std::vector<int> visits(count);
        const Task visit = [](void* closure, int64_t /*worker*/, int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) ++static_cast<int*>(closure)[i];
        };
        Context context = {.scratch = kNoScratch};
        crew.parallel_for(&context, visit, visits.data(), count);
        ASSERT_EQ(std::ranges::count(visits, 1), count);
      }
    });
  }
  for (const int threads : {4, 2, 1, 3, 5}) EXPECT_EQ(crew.resize(threads, {float_mode()}), threads);
  callers.clear();
  EXPECT_EQ(crew.resize(0, {}), 1);
}

TEST(Crew, HasItsWorkersHelpInTheLibrarysFloatMode) {
  Crew crew;
  crew.resize(2, {standard_float_mode(true)});
  const ScopedFloatMode mode(standard_float_mode(true));
  std::atomic<int> arrivals = 0;
  const Task meet = [](void* closure, int64_t, int64_t, int64_t) {
    auto& arrived = *static_cast<std::atomic<int>*>(closure);
    EXPECT_EQ(float_mode(), standard_float_mode(true));
    for (++arrived; arrived < 2;) std::this_thread::yield();
  };
  Context context = {.scratch = kNoScratch};
  crew.parallel_for(&context, meet, &arrivals, 2);
  crew.resize(1, {});
}

TEST(Crew, GivesEachWorkerScratchOfItsOwn) {
  static constexpr int kThreads = 3, kBytes = 3 << 20;
  struct Meeting {
    Context context;
    std::atomic<int> arrivals = 0;
  };
  const Task meet = [](void* closure, int64_t worker, int64_t begin, int64_t) {
    auto& [context, arrivals] = *static_cast<Meeting*>(closure);
    char* const own = context.scratch[worker];
    std::fill_n(own, kBytes, static_cast<char>(begin));
    for (++arrivals; arrivals < kThreads;) std::this_thread::yield();
    EXPECT_EQ(std::count(own, own + kBytes, begin), kBytes);
  };
  std::vector<char> bytes(kBytes);
  char* const callers = bytes.data();
  Meeting meeting = {{.scratch = &callers}};
  Crew crew;
  for (const int threads : {7, kThreads}) crew.resize(threads, {.scratch_bytes = kBytes});
  crew.parallel_for(&meeting.context, meet, &meeting, kThreads);
  EXPECT_EQ(meeting.context.scratch, &callers);
  crew.resize(1, {});
}

}  // namespace
}  // namespace rabbet::support
