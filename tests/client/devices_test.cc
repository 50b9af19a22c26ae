#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "base/files.h"
#include "client/saved.h"
#include "formats/hlo_text.h"
#include "replay/spread.h"
#include "testing/errors.h"

namespace rabbet::client {
namespace {

using ::testing::EndsWith;
using testing::error_of;
using ::testing::HasSubstr;

// For two replicas of two partitions. `x` is {10 * rank + 1, 10 * rank + 2}.
Module program(std::string_view instructions) {
  return formats::read_hlo_text(text(R"(HloModule m, replica_count=2, num_partitions=2
    add {{ ROOT c = s32[] add(s32[] parameter(0), s32[] parameter(1)) }}
    horner {{ ROOT c = s32[] add(s32[] multiply(s32[] parameter(0), s32[] constant(100)), s32[] parameter(1)) }}
    ENTRY e {{
      rank = s32[] convert(u32[] add(u32[] multiply(u32[] replica-id(), u32[] constant(2)), u32[] partition-id()))
      tens = s32[2] broadcast(s32[] multiply(rank, s32[] constant(10))), dimensions={{}}
      x = s32[2] add(tens, s32[2] constant({{1, 2}}))
      t = token[] after-all()
      {} }})",
                                     instructions));
}

std::string results_of(const Module& module, const Executable& executable, const replay::Literals& arguments = {}) {
  replay::Spread spread(module, executable);
  spread.place({arguments});
  spread.run();
  std::vector<std::string> results;
  for (int64_t copy = 0; copy < spread.copies(); ++copy) results.push_back(to_string(spread.results(copy).front()));
  return join(results, " ");
}

class FourDevices : public ::testing::TestWithParam<const char*> {
 protected:
  // It is also printed and read back.
  std::string run(std::string_view instructions) const {
    const Module module = formats::read_hlo_text(formats::print_hlo_text(program(instructions)));
    return results_of(module, *client.compile(module));
  }

  const Client client{{.backends = backends_named(GetParam())}, {.devices = 4}};
};

INSTANTIATE_TEST_SUITE_P(On, FourDevices, ::testing::Values("cpu", "interpreter"));

TEST_P(FourDevices, ReduceInEachMode) {
  const auto sum = [&](std::string_view groups) {
    return run(text("y = s32[2] all-reduce(x), to_apply=add, {}", groups));
  };
  EXPECT_EQ(sum("replica_groups={}"), "{22, 24} {42, 44} {22, 24} {42, 44}");
  EXPECT_EQ(sum("replica_groups={{0},{1}}, channel_id=1"), "{12, 14} {12, 14} {52, 54} {52, 54}");
  EXPECT_EQ(sum("replica_groups={{0,3,2},{1}}, channel_id=1, use_global_device_ids=true"),
            "{53, 56} {11, 12} {53, 56} {53, 56}");
  EXPECT_EQ(sum("replica_groups=[2,2]<=[2,2]T(1,0), channel_id=1, use_global_device_ids=true"),
            sum("replica_groups={}"));
  EXPECT_EQ(sum("replica_groups=mesh['a'=2,'b'=2] {'a'}, channel_id=1, use_global_device_ids=true"),
            sum("replica_groups={}"));
}

TEST_P(FourDevices, ReduceWithAnyRegionInTheOrderOfTheGroup) {
  EXPECT_EQ(run("y = s32[2] all-reduce(x), to_apply=horner, replica_groups={{1,0}}"),
            "{2101, 2202} {3111, 3212} {2101, 2202} {3111, 3212}");
  EXPECT_EQ(run("y = s32[2] all-reduce(x), to_apply=horner, replica_groups={{3,0,1},{2}}, channel_id=1, "
                "use_global_device_ids=true"),
            "{310111, 320212} {310111, 320212} {21, 22} {310111, 320212}");
  EXPECT_EQ(
      run("y = s32[1] reduce-scatter(x), dimensions={0}, to_apply=horner, replica_groups={{0},{1}}, channel_id=1"),
      "{111} {212} {2131} {2232}");
}

TEST_P(FourDevices, GatherScatterAndExchange) {
  EXPECT_EQ(run("y = s32[2,2] all-gather(s32[2,1] reshape(x)), dimensions={1}, replica_groups={{1,0}}"),
            "{ {21, 1}, {22, 2} } { {31, 11}, {32, 12} } { {21, 1}, {22, 2} } { {31, 11}, {32, 12} }");
  EXPECT_EQ(run("y = s32[1] reduce-scatter(x), dimensions={0}, to_apply=add, replica_groups={}"),
            "{22} {42} {24} {44}");
  EXPECT_EQ(run("y = s32[2] all-to-all(x), dimensions={0}, replica_groups={}, channel_id=1"),
            "{1, 11} {2, 12} {21, 31} {22, 32}");
  EXPECT_EQ(run("y = (s32[2], s32[2]) all-to-all(x, tens), replica_groups={}"), "{1, 2} {11, 12} {0, 0} {10, 10}");
}

TEST_P(FourDevices, ThoseThatNothingIsSentToGetZeros) {
  EXPECT_EQ(run("y = s32[2] collective-permute(x), source_target_pairs={{0,1}}"), "{0, 0} {0, 0} {1, 2} {11, 12}");
  EXPECT_EQ(run("y = s32[2] collective-broadcast(x), replica_groups={{1}}, channel_id=1"),
            "{0, 0} {11, 12} {0, 0} {31, 32}");
  EXPECT_EQ(
      run(R"(r = (s32[2], u32[], token[]) recv(t), channel_id=3, frontend_attributes={_xla_send_recv_source_target_pairs={{1,0}}}
                   s = (s32[2], u32[], token[]) send(x, t), channel_id=3, frontend_attributes={_xla_send_recv_source_target_pairs={{1,0}}}
                   d = token[] send-done(s), channel_id=3
                   y = (s32[2], token[]) recv-done(r), channel_id=3)"),
      "{11, 12} {0, 0} {31, 32} {0, 0}");
}

TEST_P(FourDevices, ExchangeWithinLoops) {
  EXPECT_EQ(run(R"(y = s32[2] while(x),
      condition={ s = s32[2] all-reduce(s32[2] parameter(0)), to_apply=add, channel_id=1
                  first = s32[1] slice(s), slice={[0:1]}
                  c = pred[] compare(s32[] reshape(first), s32[] constant(1060)), direction=LT },
      body={ p = s32[2] collective-permute(s32[2] parameter(0)), source_target_pairs={{0,1},{1,0}}
             q = s32[2] add(p, s32[2] constant({1, 0})) })"),
            "{270, 22} {280, 32} {250, 2} {260, 12}");
}

TEST_P(FourDevices, FailRatherThanWaitForEver) {
  const auto when = [&](std::string_view then, std::string_view otherwise) {
    return [=, this] {
      run(text(R"(c = pred[] compare(rank, s32[] constant(0)), direction=EQ
                  y = s32[2] conditional(c, x, x), true_computation={{ p = s32[2] parameter(0) {} }},
                                                   false_computation={{ p = s32[2] parameter(0) {} }})",
               then, otherwise));
    };
  };
  const std::string sum = "q = s32[2] all-reduce(p), to_apply=add";
  EXPECT_THAT(error_of(when("", sum), ErrorCode::FailedPrecondition), HasSubstr("all_reduce: deadlock"));
  EXPECT_THAT(error_of(when("q = s32[2] all-to-all(p), dimensions={0}", sum), ErrorCode::FailedPrecondition),
              HasSubstr("different collectives"));
  const std::string failing =
      R"(f = () custom-call(p, s32[2] negate(p)), custom_call_target="check.expect_eq", custom_call_has_side_effect=true )";
  EXPECT_THAT(error_of(when(failing + sum, sum), ErrorCode::Aborted), HasSubstr("expect_eq"));
  EXPECT_EQ(run("y = s32[2] all-reduce(x), to_apply=add"), "{22, 24} {42, 44} {22, 24} {42, 44}");
}

TEST_P(FourDevices, TakeRunsFromSeveralThreadsInOneOrder) {
  const Module module = program("y = s32[2] all-reduce(x), to_apply=add, channel_id=1");
  const ExecutablePtr forward = client.compile(module);
  const ExecutablePtr backward =
      client.compile(module, {.backends = client.options().backends, .assignment = {{3, 2}, {1, 0}}});
  std::vector<std::jthread> threads;
  for (const ExecutablePtr& executable : {forward, backward, forward}) {
    threads.emplace_back([&, executable] {
      for (int i = 0; i < 100; ++i) EXPECT_EQ(results_of(module, *executable), "{64, 68} {64, 68} {64, 68} {64, 68}");
    });
  }
}

TEST(Assignment, IsMadeOrChecked) {
  const Client client({}, {.devices = 4});
  const Module module = formats::read_hlo_text("HloModule m ENTRY e { x = f32[] parameter(0) }");
  const auto ids = [&](Options options) { return client.compile(module, options)->placement().participants.ids; };
  EXPECT_EQ(ids({.replicas = 2, .partitions = 2}), (Dims{0, 1, 2, 3}));
  EXPECT_EQ(ids({.device_ordinal = 2, .replicas = 2}), (Dims{2, 3}));
  EXPECT_EQ(ids({.replicas = 2, .assignment = {{3}, {1}}}), (Dims{3, 1}));
  const auto refusal = [&](Assignment assignment) {
    return error_of([&] { ids({.replicas = 2, .partitions = 1, .assignment = assignment}); });
  };
  EXPECT_EQ(refusal({{0}, {1}, {2}}),
            "the options ask for 2 replicas of 1 partition, but the device assignment {{0},{1},{2}} has 3 replicas of "
            "1 partition");
  EXPECT_THAT(refusal({{0, 1}, {2, 3}}), EndsWith("{{0,1},{2,3}} has 2 replicas of 2 partitions"));
  EXPECT_THAT(refusal({{1}, {1}}), EndsWith("{{1},{1}} names device 1 twice"));
  EXPECT_THAT(refusal({{0}, {4}}), EndsWith("{{0},{4}} names device 4, which is not among the 4 devices"));
  EXPECT_EQ(error_of([&] { ids({.replicas = 5}); }),
            "the program needs 5 devices, for 5 replicas of 1 partition, but has 4 to choose from");
}

TEST(Assignment, MustHoldWhatTheCollectivesName) {
  const Client client({}, {.devices = 4});
  const Module module = program("y = s32[2] all-reduce(x), to_apply=add, replica_groups={{0,1}}");
  EXPECT_THAT(error_of([&] { client.compile(module, {.replicas = 1}); }),
              EndsWith("all_reduce: it names replica 1, but the program has 1"));
  EXPECT_THAT(error_of([&] { client.compile(module, {.replicas = 4, .partitions = 1}); }),
              HasSubstr("each replica must be in a group"));
}

// Of the sums of the columns of a matrix whose rows lie on devices 1 and 0.
TEST(Serialized, OfVersion2KeepsItsShardingsAndDevices) {
  const Module module = formats::read_hlo_text(R"(HloModule sums, num_partitions=2
    add { ROOT c = s32[] add(s32[] parameter(0), s32[] parameter(1)) }
    ENTRY e { x = s32[2,2] parameter(0), sharding={devices=[2,1]<=[2]}
              y = s32[2] reduce(x, s32[] constant(0)), dimensions={0}, to_apply=add, sharding={devices=[2]<=[2]} })");
  const Client client({}, {.devices = 2});
  const std::string fresh = serialize(client.compile(module)->compiled(), {1, 0});
  for (const std::string& bytes : {fresh, read_file(RABBET_TEST_DIR "/artifacts/version-2.executable")}) {
    const ExecutablePtr executable = client.deserialize(bytes, {});
    EXPECT_EQ(executable->placement().participants.ids, (Dims{1, 0}));
    EXPECT_EQ(
        results_of(module, *executable, {Literal::of<int32_t>({ElementType::S32, {2, 2}}, std::vector{1, 2, 30, 40})}),
        "{31, 42}");
  }
}

}  // namespace
}  // namespace rabbet::client
