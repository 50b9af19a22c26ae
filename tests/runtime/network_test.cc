#include "runtime/collectives/network.h"

#include <gtest/gtest.h>

#include "runtime/collectives/route.h"

namespace rabbet::runtime {
namespace {

TEST(Network, WaitsLongEnoughForAPeerToSaveACheckpoint) {
  EXPECT_GE(Network::Settings().timeout, std::chrono::minutes(30));
}

TEST(Route, LeavesFromTheAddressThatReachesTheHost) {
  for (const char* host : {"127.0.0.1", "127.0.1.1:4321", "localhost:4321", "[127.0.0.1]:4321"}) {
    EXPECT_EQ(address_towards(host), "127.0.0.1") << host;
  }
  EXPECT_EQ(address_towards(":4321"), "");
}

}  // namespace
}  // namespace rabbet::runtime
