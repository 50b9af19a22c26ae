#include "support/context.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

namespace rabbet::support {
namespace {

std::vector<int64_t> counting(int64_t first, int64_t count) {
  std::vector<int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

std::vector<int64_t> sorted_indices(Comparator before, void* closure, int64_t first, int64_t count) {
  std::vector<int64_t> order(count), spare(count);
  rabbet_sort_indices(before, closure, first, count, order.data(), spare.data());
  return order;
}

TEST(SortIndices, IsStable) {
  std::mt19937 random(1);
  std::vector<int> keys(300);
  for (int& key : keys) key = static_cast<int>(random() % 9);
  const Comparator less = [](void* closure, int64_t i, int64_t j) -> int32_t {
    return static_cast<int*>(closure)[i] < static_cast<int*>(closure)[j] ? 1 : 0;
  };
  for (const int64_t count : {0, 1, 2, 3, 16, 17, 100, 257}) {
    std::vector<int64_t> expected = counting(5, count);
    std::ranges::sort(expected, {}, [&](int64_t i) { return std::pair(keys[i], i); });
    EXPECT_EQ(sorted_indices(less, keys.data(), 5, count), expected);
  }
}

TEST(SortIndices, PermutesUnderAnInconsistentComparator) {
  std::mt19937 random(2);
  const Comparator coin = [](void* closure, int64_t /*i*/, int64_t /*j*/) {
    return static_cast<int32_t>((*static_cast<std::mt19937*>(closure))() % 2);
  };
  std::vector<int64_t> order = sorted_indices(coin, &random, 0, 1000);
  std::ranges::sort(order);
  EXPECT_EQ(order, counting(0, 1000));
}

TEST(FindSymbol, KnowsOnlyItsOwn) {
  EXPECT_EQ(find_symbol("rabbet_parallel_for"), reinterpret_cast<void*>(rabbet_parallel_for));
  EXPECT_EQ(find_symbol("rabbet_parallel"), nullptr);
}

}  // namespace
}  // namespace rabbet::support
