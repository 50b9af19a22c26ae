#include "support/merge_sort.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "support/harness.h"

namespace rabbet::support {
namespace {

std::vector<int64_t> counting(int64_t first, int64_t count) {
  std::vector<int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

std::vector<int64_t> sorted_indices(Comparator before, void* closure, IndexRows rows) {
  std::vector<int64_t> order(rows.count * rows.length), spare(order.size());
  Context context = threaded_context();
  rabbet_sort_indices(&context, before, closure, &rows, order.data(), spare.data());
  return order;
}

TEST(SortIndices, IsStable) {
  std::mt19937 random(1);
  std::vector<int> keys(70'000);
  for (int& key : keys) key = static_cast<int>(random() % 99);
  const Comparator less = [](void* closure, int64_t i, int64_t j) -> int32_t {
    return static_cast<int*>(closure)[i] < static_cast<int*>(closure)[j] ? 1 : 0;
  };
  for (const int64_t length : {1, 2, 3, 16, 17, 257, 2048, 2049, 4096, 6144, 21'001}) {
    std::vector<int64_t> expected = counting(5, 3 * length);
    std::ranges::sort(expected, {}, [&](int64_t i) { return std::tuple((i - 5) / length, keys[i], i); });
    for (const int64_t is_pure : {0, 1})
      EXPECT_EQ(sorted_indices(less, keys.data(), {5, 3, length, is_pure}), expected) << length;
  }
}

TEST(SortIndices, PermutesUnderAComparatorThatIsNoOrder) {
  std::mt19937 random(2);
  const Comparator coin = [](void* closure, int64_t /*i*/, int64_t /*j*/) {
    return static_cast<int32_t>((*static_cast<std::mt19937*>(closure))() % 2);
  };
  const Comparator hash = [](void* /*closure*/, int64_t i, int64_t j) {
    return static_cast<int32_t>((i * 7919 + j * 104'729) / 13 % 2);
  };
  for (const auto& [before, is_pure] : {std::pair(coin, 0), {hash, 1}}) {
    std::vector<int64_t> order = sorted_indices(before, &random, {0, 1, 20'000, is_pure});
    std::ranges::sort(order);
    EXPECT_EQ(order, counting(0, 20'000));
  }
}

}  // namespace
}  // namespace rabbet::support
