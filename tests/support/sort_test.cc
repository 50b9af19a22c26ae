#include "support/sort.h"

#include <limits>
#include <numeric>
#include <random>
#include <tuple>

#include "support/harness.h"

namespace rabbet::support {
namespace {

enum class Data : uint8_t { Random, FewValues, Constant, Ascending, Descending, Clustered, Extremes, PowersOfTwo };
constexpr int kDataCount = 8;

template <typename Key>
Key make_key(Data data, int64_t i, uint64_t random) {
  constexpr int kBits = 8 * sizeof(Key);
  switch (data) {
    case Data::Random: return static_cast<Key>(random);
    case Data::FewValues: return static_cast<Key>(random % 5) - 2;
    case Data::Constant: return 7;
    case Data::Ascending: return static_cast<Key>(i);
    case Data::Descending: return static_cast<Key>(-i);
    case Data::Clustered: return static_cast<Key>(random % 3 << (kBits - 2) | random >> 56);
    case Data::Extremes: return random % 2 == 0 ? std::numeric_limits<Key>::min() : std::numeric_limits<Key>::max();
    case Data::PowersOfTwo: return static_cast<Key>(uint64_t{1} << random % kBits);
  }
  return 0;
}

// One key of some rows, in an order that `seed` picks.
template <typename Key>
struct Column {
  Column(const Rows& rows, Data data, uint64_t seed) : keys(rows.count * rows.length) {
    constexpr Key kSign = std::numeric_limits<Key>::min();
    constexpr KeyOrder kOrders[] = {{0, 0}, {0, kSign}, {~kSign, 0}, {~kSign, -1}, {0, ~kSign}};
    order = kOrders[seed % std::size(kOrders)];
    std::mt19937_64 random(seed);
    for (size_t i = 0; i < keys.size(); ++i) keys[i] = make_key<Key>(data, static_cast<int64_t>(i), random());
  }

  // Stably sorts the positions in each row.
  void sort(const Rows& rows, std::vector<int32_t>& positions) const {
    std::vector<std::tuple<int64_t, size_t, int32_t>> ranked;
    for (size_t i = 0; i < keys.size(); ++i) {
      const int64_t key = keys[i - i % rows.length + positions[i]];
      ranked.emplace_back((key < 0 ? key ^ order.magnitude : key) ^ order.flip, i, positions[i]);
    }
    for (auto row = ranked.begin(); row != ranked.end(); row += rows.length) std::sort(row, row + rows.length);
    for (size_t i = 0; i < keys.size(); ++i) positions[i] = std::get<2>(ranked[i]);
  }

  std::vector<Key> keys;
  KeyOrder order;
};

std::vector<int32_t> unsorted_positions(const Rows& rows) {
  std::vector<int32_t> positions(rows.count * rows.length);
  for (size_t i = 0; i < positions.size(); ++i) positions[i] = static_cast<int32_t>(i % rows.length);
  return positions;
}

template <typename T>
std::vector<T> picked(const std::vector<T>& items, const Rows& rows, const std::vector<int32_t>& positions) {
  const size_t width = positions.size() / rows.count;
  std::vector<T> result(positions.size());
  for (size_t i = 0; i < result.size(); ++i) result[i] = items[i / width * rows.length + positions[i]];
  return result;
}

template <typename Key>
void check_one_key(const Rows& rows, Data data, uint64_t seed) {
  const Column<Key> column(rows, data, seed);
  std::vector<int32_t> expected = unsorted_positions(rows);
  column.sort(rows, expected);
  const std::vector<Key> expected_keys = picked(column.keys, rows, expected);
  const Fenced<Key> keys(column.keys), sorted(expected.size());
  const Fenced<int32_t> positions(expected.size());
  const std::vector<int64_t> rest = {column.order.magnitude, column.order.flip, sizeof(Key)};

  const SortParameters alone{rows, 1, 1, 0}, with_positions{rows, 1, 1, 1};
  const Fenced<char> scratch(scratch_bytes(alone) - 1);
  run_at_each_level(&Routines::sort, parameters_of(alone, rest),
                    {keys.data(), keys.data(), sorted.data(), scratch.data()},
                    [&] { EXPECT_TRUE(sorted.take() == expected_keys); });
  run_at_each_level(&Routines::sort, parameters_of(with_positions, rest),
                    {keys.data(), keys.data(), sorted.data(), positions.data(), scratch.data()},
                    [&] { EXPECT_TRUE(positions.take() == expected && sorted.take() == expected_keys); });
}

template <typename Key>
void check_ranks(const Rows& rows, Data data, uint64_t seed) {
  const Column<Key> column(rows, data, seed);
  std::vector<int32_t> order = unsorted_positions(rows);
  column.sort(rows, order);
  const std::vector<Key> in_order = picked(column.keys, rows, order);
  // Three runs, of which two overlap.
  const auto length = static_cast<int32_t>(rows.length), first = static_cast<int32_t>(seed * 37 % length);
  const std::vector<int32_t> bounds = {length / 2, first, first, length / 2 + 1, std::min(first + 70, length),
                                       first + 1};
  const auto wanted_of = [&](auto items) {
    decltype(items) wanted;
    for (size_t row = 0; row < items.size(); row += length) {
      for (int run = 0; run < 3; ++run)
        wanted.insert(wanted.end(), items.begin() + row + bounds[run], items.begin() + row + bounds[3 + run]);
    }
    return wanted;
  };
  const Fenced<Key> keys(column.keys), sorted(order.size());
  const Fenced<int32_t> runs(bounds), positions(order.size());
  const std::vector<int64_t> rest = {column.order.magnitude, column.order.flip, sizeof(Key)};
  const SortParameters alone{rows, 1, 1, 0, 3}, with_positions{rows, 1, 1, 1, 3};
  const Fenced<char> scratch(scratch_bytes(alone));
  const auto expect_keys = [&] { EXPECT_TRUE(wanted_of(sorted.take()) == wanted_of(in_order)); };
  run_at_each_level(&Routines::sort, parameters_of(alone, rest),
                    {runs.data(), keys.data(), keys.data(), sorted.data(), scratch.data()}, expect_keys);
  run_at_each_level(&Routines::sort, parameters_of(with_positions, rest),
                    {runs.data(), keys.data(), keys.data(), sorted.data(), positions.data(), scratch.data()}, [&] {
                      expect_keys();
                      EXPECT_TRUE(wanted_of(positions.take()) == wanted_of(order));
                    });
}

template <typename Key>
void check_two_keys(const Rows& rows, Data data, uint64_t seed) {
  const Column<Key> major(rows, data, seed), minor(rows, static_cast<Data>(seed / 3 % kDataCount), seed + 1);
  std::vector<int32_t> order = unsorted_positions(rows);
  minor.sort(rows, order);
  major.sort(rows, order);
  std::vector<uint16_t> labels(order.size());
  std::iota(labels.begin(), labels.end(), 0);
  const std::vector<uint16_t> expected = picked(labels, rows, order);

  const SortParameters sort{rows, 2, 1, 0};
  const Fenced<Key> first(major.keys), second(minor.keys);
  const Fenced<uint16_t> payload(labels), sorted(labels.size());
  const Fenced<char> scratch(scratch_bytes(sort));
  run_at_each_level(
      &Routines::sort,
      parameters_of(sort, {major.order.magnitude, major.order.flip, minor.order.magnitude, minor.order.flip, 2}),
      {first.data(), second.data(), payload.data(), sorted.data(), scratch.data()},
      [&] { EXPECT_TRUE(sorted.take() == expected); });
}

template <typename Key>
void check_top_k(const Rows& rows, Data data, uint64_t seed) {
  const Column<Key> column(rows, data, seed);
  std::vector<int32_t> order = unsorted_positions(rows);
  column.sort(rows, order);
  const Fenced<Key> keys(column.keys);
  for (const int64_t k : {int64_t{1}, std::min<int64_t>(8, rows.length), rows.length / 5 + 1, rows.length}) {
    std::vector<int32_t> expected;
    for (auto row = order.begin(); row != order.end(); row += rows.length)
      expected.insert(expected.end(), row, row + k);
    const std::vector<Key> expected_keys = picked(column.keys, rows, expected);
    const TopKParameters top{rows, column.order, k};
    const Fenced<Key> chosen(expected.size());
    const Fenced<int32_t> positions(expected.size());
    const Fenced<char> scratch(scratch_bytes(top));
    run_at_each_level(
        &Routines::top_k, parameters_of(top), {keys.data(), chosen.data(), positions.data(), scratch.data()},
        [&] { EXPECT_TRUE(positions.take() == expected && chosen.take() == expected_keys) << "k " << k; });
  }
}

using Check = void (*)(const Rows&, Data, uint64_t);

// On both sides of each size at which the method changes, at any level.
void check_all_shapes(Check narrow, Check wide) {
  std::vector<Rows> shapes = {{.count = 700, .length = 3, .workers = 2},
                              {.count = 7, .length = 600, .workers = 3},
                              {.count = 1, .length = 13001, .threads_per_row = 3}};
  for (const int64_t length : {1, 2, 4, 5, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129, 256, 257, 1024, 1025}) {
    shapes.push_back({.count = 2, .length = length});
  }
  uint64_t seed = 0;
  for (Rows rows : shapes) {
    for (int data = 0; data < kDataCount; ++data) {
      SCOPED_TRACE(testing::Message() << rows.count << " rows of " << rows.length << ", data " << data);
      rows.key_bytes = 4;
      narrow(rows, static_cast<Data>(data), ++seed);
      rows.key_bytes = 8;
      wide(rows, static_cast<Data>(data), ++seed);
    }
  }
}

TEST(Sort, ByOneKeyIsStable) { check_all_shapes(check_one_key<int32_t>, check_one_key<int64_t>); }
TEST(Sort, GetsTheWantedRanksRight) { check_all_shapes(check_ranks<int32_t>, check_ranks<int64_t>); }
TEST(Sort, ByTwoKeysIsStable) { check_all_shapes(check_two_keys<int32_t>, check_two_keys<int64_t>); }
TEST(TopK, IsTheStartOfAStableSort) { check_all_shapes(check_top_k<int32_t>, check_top_k<int64_t>); }

}  // namespace
}  // namespace rabbet::support
