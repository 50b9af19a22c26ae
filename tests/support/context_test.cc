#include "support/context.h"

#include <gtest/gtest.h>

#include <vector>

#include "support/fork.h"
#include "support/harness.h"

namespace rabbet::support {
namespace {

TEST(Fork, RunsEachTileOfEachBranchOnce) {
  const Task visit = [](void* visits, int64_t /*worker*/, int64_t begin, int64_t end) {
    EXPECT_LT(begin, end);
    for (int64_t i = begin; i < end; ++i) ++static_cast<std::vector<int>*>(visits)->at(i);
  };
  for (const int64_t threads : {1, 2, 3, 8}) {
    std::vector<int> visits[] = {std::vector<int>(5), std::vector<int>(2), std::vector<int>(40)};
    Fork fork = {};
    for (std::vector<int>& branch : visits) rabbet_fork(&fork, visit, &branch, std::ssize(branch), 0);
    Context context = threaded_context();
    context.threads = threads;
    rabbet_join(&context, &fork);
    for (const std::vector<int>& branch : visits) EXPECT_EQ(branch, std::vector(branch.size(), 1));
  }
}

TEST(FindSymbol, KnowsOnlyItsOwn) {
  EXPECT_EQ(find_symbol("rabbet_parallel_for"), reinterpret_cast<void*>(rabbet_parallel_for));
  EXPECT_EQ(find_symbol("rabbet_parallel"), nullptr);
}

}  // namespace
}  // namespace rabbet::support
