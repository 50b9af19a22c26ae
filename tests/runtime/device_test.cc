#include "runtime/device.h"

#include <gtest/gtest.h>

#include <numeric>

#include "runtime/active_run.h"
#include "runtime/event.h"

namespace rabbet::runtime {
namespace {

TEST(Event, TellsEarlyAndLateListenersOfItsError) {
  Event event;
  std::vector<std::string> heard;
  const auto listen = [&](const Error* error) { heard.emplace_back(error->what()); };
  event.when_finished(listen);
  EXPECT_TRUE(heard.empty());
  event.finish(invalid({}, "no"));
  event.when_finished(listen);
  EXPECT_EQ(heard, (std::vector<std::string>{"no", "no"}));
}

TEST(Event, AFailureSkipsAndFailsWhatComesAfter) {
  const auto first = std::make_shared<Event>();
  bool ran = false;
  const EventPtr second = after(first, [] { throw invalid({}, "second"); });
  const EventPtr third = after(second, [&] { ran = true; });
  first->finish();
  EXPECT_STREQ(third->wait()->what(), "second");
  EXPECT_FALSE(ran);
}

TEST(Device, RunsTasksInOrderOnItsOwnThread) {
  std::vector<int> order, expected(500);
  std::iota(expected.begin(), expected.end(), 0);
  {
    Device device(0, PoolAllocator::shared());
    EXPECT_FALSE(Device::is_any_current());
    for (const int i : expected)
      device.backlog().submit({[&, i] { order.push_back(Device::is_any_current() ? i : -1); }});
  }
  EXPECT_EQ(order, expected);
}

TEST(Device, HoldsBackACallerWhoseTasksAreLarge) {
  Device device(0, PoolAllocator::shared());
  std::atomic<int> finished = 0;
  for (int submitted = 1; submitted <= 50; ++submitted) {
    const auto work = [&] {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      ++finished;
    };
    device.backlog().submit({.work = work, .bytes = int64_t{1} << 30});
    EXPECT_LE(submitted - finished, 2);
  }
  device.stop();
}

TEST(Backlog, AfterAnInterruptOnlyTasksThatShareArraysWaitForOneThatGoesOn) {
  const int input = 0, output = 0, other = 0;
  Event release, passed, admitted;
  std::atomic<int> followers = 0;
  const auto follow = [&] { followers += release.is_finished() ? 1 : 0; };
  Backlog backlog;
  backlog.submit({.work = [&] { release.wait(); }, .run_id = 1, .reads = {&input}, .writes = {&output}});
  backlog.submit({.work = follow, .run_id = 2, .reads = {&output}});
  backlog.submit({.work = follow, .run_id = 3, .writes = {&input}});
  backlog.submit({.work = [&] { passed.finish(); }, .run_id = 4, .reads = {&other}});
  EXPECT_TRUE(backlog.keeps_order());
  backlog.let_pass(4);
  passed.wait();
  EXPECT_FALSE(backlog.keeps_order());
  backlog.submit({.work = [&] { admitted.finish(); }, .run_id = 5, .bytes = int64_t{1} << 40});
  admitted.wait();
  release.finish();
  backlog.wait_until_empty();
  EXPECT_EQ(followers, 2);
  EXPECT_TRUE(backlog.keeps_order());
}

TEST(ActiveRun, ThatIsCancelledGivesUpItsClaims) {
  Claim first = std::make_shared<int>(), second = std::make_shared<int>();
  ActiveRun writer({}, {.on_results = first}), reader({}, {.on_results = second, .on_arguments = {first}});
  const auto cancel_unclaimed = [](ActiveRun& active) {
    if (active.is_unclaimed()) active.cancel();
  };
  first.reset();
  ActiveRun::for_each(cancel_unclaimed);
  EXPECT_EQ(writer.cancelled + reader.cancelled, 0);
  second.reset();
  ActiveRun::for_each(cancel_unclaimed);
  EXPECT_EQ(writer.cancelled + reader.cancelled, 2);
}

TEST(Device, CancelsItsOwnRunsOnly) {
  Device device(0, PoolAllocator::shared()), other(1, PoolAllocator::shared());
  ActiveRun own({&device, 1}), foreign({&other, 2});
  device.cancel();
  EXPECT_EQ(own.cancelled, 1);
  EXPECT_EQ(foreign.cancelled, 0);
}

TEST(Device, StoppingEndsATaskThatPolls) {
  Device device(0, PoolAllocator::shared());
  bool ended = false;
  device.backlog().submit({[&] {
    while (!device.is_stopped()) std::this_thread::yield();
    ended = true;
  }});
  device.stop();
  EXPECT_TRUE(ended);
}

}  // namespace
}  // namespace rabbet::runtime
