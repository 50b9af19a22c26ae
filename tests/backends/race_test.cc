#include "backends/cpu/race.h"

#include <gtest/gtest.h>

namespace rabbet::cpu {
namespace {

constexpr double kSecondsToCompile = 0.1;

// What runs on some data are like. The times are made up, and nothing is timed.
struct Data {
  double plain_seconds;
  double assist_free_seconds;
  bool has_subnormals;
};
constexpr Data kNormal = {0.001, 0.002, false}, kFewSubnormals = {0.001, 0.002, true},
               kManySubnormals = {0.03, 0.002, true};

// The mean time of `count` runs.
double mean_seconds(Race& race, const Data& data, int count) {
  double total = 0;
  for (int i = 0; i < count; ++i) {
    const Variant variant = race.choose();
    const double seconds = variant == Variant::Plain ? data.plain_seconds : data.assist_free_seconds;
    race.record(variant, seconds, data.has_subnormals);
    total += seconds;
  }
  return total / count;
}

TEST(Race, NeverStartsOnNormalData) {
  Race race(kSecondsToCompile);
  EXPECT_NEAR(mean_seconds(race, kNormal, 1000), kNormal.plain_seconds, 1e-12);
}

TEST(Race, AsksForTheSecondVariantOnceRunsHaveTakenAsLongAsCompiling) {
  Race race(kSecondsToCompile);
  mean_seconds(race, kManySubnormals, 3);
  EXPECT_EQ(race.choose(), Variant::Plain);
  mean_seconds(race, kManySubnormals, 1);
  EXPECT_EQ(race.choose(), Variant::AssistFree);
}

TEST(Race, FollowsTheDataAsItChanges) {
  Race race(kSecondsToCompile);
  for (const Data& data : {kFewSubnormals, kManySubnormals, kNormal, kManySubnormals, kFewSubnormals}) {
    mean_seconds(race, data, 2000);
    EXPECT_LT(mean_seconds(race, data, 10'000), 1.02 * std::min(data.plain_seconds, data.assist_free_seconds));
  }
}

TEST(Race, OneSlowRunDoesNotCostTheLead) {
  Race race(kSecondsToCompile);
  mean_seconds(race, kManySubnormals, 10);
  race.record(Variant::AssistFree, 1, true);
  EXPECT_EQ(race.choose(), Variant::AssistFree);
}

}  // namespace
}  // namespace rabbet::cpu
