#include <gmock/gmock.h>

#include <latch>
#include <thread>

#include "backends/cuda/graphs/dependencies.h"
#include "cuda/harness.h"

namespace rabbet::cuda {
namespace {

using Graphs = OnStandIn;

// Multiplies a word by 64.
Steps chain(Span x) { return Steps(3, mix(x, x, x)); }

Steps operator+(Steps first, const Steps& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TEST(Dependencies, FollowTheBytes) {
  const Span both = {0, 0, 8};
  const Steps steps = {{.writes = {both}},
                       {.reads = {word(0)}, .writes = {word(2)}},
                       {.reads = {word(1), word(0, 1)}, .writes = {word(3)}},
                       {.writes = {word(1)}},
                       {.reads = {both}, .writes = {{0, 8, 0}}},
                       {.writes = {word(0, 2)}},
                       {.writes = {both}}};
  std::vector<const Step*> list;
  for (const Step& step : steps) list.push_back(&step);
  EXPECT_EQ(dependencies_of(list), (std::vector<Dims>{{}, {0}, {0}, {2}, {0, 3}, {}, {1, 4}}));
}

TEST(Clusters, AreDrawn) {
  const Steps steps = Steps{copy(word(3), word(2)), mix(word(4), word(2), word(2)),
                            repeat(word(0), word(1), {mix(word(3), word(3), word(4))}), on_host(word(3), word(3), {}),
                            mix(word(5), word(3), word(3))};
  EXPECT_EQ(draw(cluster(steps, {})), R"(┌─ graph 1
│ 0 copy: copy of 4 bytes
│ 1 mix: kernel, 1 x 1 threads
│ 2 while: loop on the GPU, after 0 1
│   first:
│     3 test: kernel, 1 x 1 threads
│   each trip:
│     4 mix: kernel, 1 x 1 threads
│     5 test: kernel, 1 x 1 threads
└─
6 callback: on the host
7 mix: kernel, 1 x 1 threads
)");
}

TEST_F(Graphs, AreBuiltOnceAndIndependentNodesMayOverlap) {
  const auto executable = load_program(program_of(chain(word(0)) + chain(word(1))), {});
  const Area area({1, 2});
  const Counts counts = {"cuGraphInstantiateWithFlags", "cuGraphLaunch", "cuLaunchKernel",
                         "cuGraphExecKernelNodeSetParams"};
  const Counts choices = {"choices"};
  for (int i = 0; i < 3; ++i) run_on(*executable, {&area});
  EXPECT_EQ(area.words(), (Words{1 << 18, 2 << 18}));
  EXPECT_EQ(counts.rise(), (Dims{1, 3, 0, 0}));
  EXPECT_GT(choices.rise()[0], 0);
}

TEST_F(Graphs, SmallClustersAreLaunchedDirectly) {
  const Counts counts = {"cuGraphCreate", "cuLaunchKernel"};
  EXPECT_EQ(result_of(*load_program(program_of(Steps(2, mix(word(0), word(0), word(0)))), {}), {1}), Words{16});
  EXPECT_EQ(counts.rise(), (Dims{0, 2}));
}

TEST_F(Graphs, OnlyNodesWhoseMemoryMovedAreUpdated) {
  const Steps moving = {copy(word(0, 1), word(1, 1)), repeat(word(0, 1), word(2, 1), chain(word(3, 1)))};
  const auto executable = load_program(program_of(chain(word(0)) + moving), {});
  const Area still({1}), first({0, 1, 0, 1}), second({0, 2, 0, 1});
  run_on(*executable, {&still, &first});
  const Counts counts = {"cuGraphCreate", "cuGraphExecMemcpyNodeSetParams", "cuGraphExecKernelNodeSetParams"};
  run_on(*executable, {&still, &second});
  EXPECT_EQ(first.words()[3], 64);
  EXPECT_EQ(second.words()[3], 64 * 64);
  // The body, and the condition and its setter both before the loop and within it.
  EXPECT_EQ(counts.rise(), (Dims{0, 1, 3 + 2 * 2}));
}

TEST_F(Graphs, ARefusedUpdateMakesANewGraph) {
  const auto executable = load_program(program_of(chain(word(0))), {});
  const Area first({1});
  run_on(*executable, {&first});
  const Counts counts = {"cuGraphInstantiateWithFlags", "cuGraphLaunch"};
  stand_in_fail("cuGraphExecKernelNodeSetParams", 1);
  EXPECT_EQ(result_of(*executable, {2}), Words{128});
  EXPECT_EQ(counts.rise(), (Dims{1, 1}));
}

TEST_F(Graphs, ACallbackInTheMiddleGivesTwo) {
  const Counts launches = {"cuGraphLaunch", "cuLaunchKernel"};
  Dims at_callback;
  const auto callback = [&](uint32_t x) {
    at_callback = launches.rise();
    return x + 1;
  };
  // The last chain needs nothing of the callback, and so joins the first.
  const Steps steps = chain(word(0)) + Steps{on_host(word(0), word(0), callback)} + chain(word(0)) + chain(word(1));
  EXPECT_EQ(result_of(*load_program(program_of(steps), {}), {1, 1}), (Words{65 * 64, 64}));
  EXPECT_EQ(at_callback, (Dims{1, 0}));
  EXPECT_EQ(launches.rise(), (Dims{2, 0}));
}

TEST_F(Graphs, ALoopMakesRoundTripsOnlyWithoutConditionalNodes) {
  const auto launches_and_waits = [](const GraphSupport& support) {
    const Steps body(2, mix(word(2), word(3), word(2)));
    const auto executable = load_program(program_of({repeat(word(0), word(1), body)}), support);
    const Area area({1000, 0, 0, 1});
    const Counts counts = {"cuGraphLaunch", "waits"};
    run_on(*executable, {&area});
    Dims rise = counts.rise();
    EXPECT_EQ(area.words()[2], 6000);
    return rise;
  };
  // Building waits three times.
  EXPECT_EQ(launches_and_waits({}), (Dims{1, 3 + 1}));
  EXPECT_EQ(launches_and_waits({.loops = false}), (Dims{1000, 3 + 1001 + 1}));
}

TEST_F(Graphs, ThatCannotBeBuiltAreLaunchedDirectlyWithOneWarning) {
  const Step loop = repeat(word(0), word(1), chain(word(2)));
  const Steps steps = {loop, on_host(word(0), word(2), [](uint32_t) { return 1; }), loop};
  for (const char* call : {"cuGraphCreate", "cuGraphAddKernelNode", "cuGraphConditionalHandleCreate", "cuGraphAddNode",
                           "cuGraphInstantiateWithFlags"}) {
    const auto executable = load_program(program_of(steps), {});
    const Counts counts = {"cuGraphLaunch"};
    stand_in_fail(call, 1000);
    ::testing::internal::CaptureStderr();
    const Words first = result_of(*executable, {1, 0, 1}), second = result_of(*executable, {2, 0, 1});
    EXPECT_THAT(
        ::testing::internal::GetCapturedStderr(),
        ::testing::MatchesRegex(text("rabbet: warning: test launches its kernels directly[^\n]*{}[^\n]*\n", call)));
    stand_in_fail(call, 0);
    EXPECT_EQ(first[2], 1 << 12);
    EXPECT_EQ(second[2], 1 << 18);
    EXPECT_EQ(counts.rise(), Dims{0});
  }
}

TEST_F(Graphs, TwoThreadsAreInOneExecutableAtOnce) {
  std::latch both_inside(2);
  const auto meet = [&](uint32_t x) {
    both_inside.arrive_and_wait();
    return x;
  };
  const auto executable =
      load_program(program_of(chain(word(0)) + Steps{on_host(word(0), word(0), meet)} + chain(word(0))), {});
  std::thread other([&] { EXPECT_EQ(result_of(*executable, {1}), Words{1 << 12}); });
  EXPECT_EQ(result_of(*executable, {2}), Words{2 << 12});
  other.join();
}

}  // namespace
}  // namespace rabbet::cuda
