#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "base/files.h"
#include "base/pages.h"
#include "runtime/transfer.h"

namespace rabbet::runtime {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kMiB = int64_t{1} << 20;

int64_t page_faults() {
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

void touch(PoolAllocator& allocator, std::initializer_list<int64_t> sizes) {
  std::vector<std::unique_ptr<Storage>> blocks;
  for (const int64_t size : sizes) {
    std::memset(blocks.emplace_back(std::make_unique<Storage>(allocator, size))->data(), 1, size);
  }
}

std::string refusal(PoolAllocator& allocator, int64_t bytes) {
  try {
    const Storage block(allocator, bytes);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::ResourceExhausted) return error.what();
  }
  return "";
}

// Of the pages that the system may take back without being asked.
int64_t offered_bytes() {
  const std::string report = read_file("/proc/self/smaps_rollup"), label = "LazyFree:";
  return 1024 * std::stoll(report.substr(report.find(label) + label.size()));
}

TEST(Allocator, OffersIdlePagesToTheSystemOnlyUnderAControlGroupsLimit) {
  for (const bool is_capped : {false, true}) {
    PoolAllocator allocator(256 * kMiB, 1h, is_capped);
    const int64_t before = offered_bytes();
    touch(allocator, {64 * kMiB});
    EXPECT_EQ(allocator.statistics().idle, 64 * kMiB);
    EXPECT_EQ(offered_bytes() - before > 32 * kMiB, is_capped);
  }
}

TEST(Allocator, BlocksAreAlignedAndDisjoint) {
  PoolAllocator allocator(1024 * kMiB, 1h);
  std::mt19937 random(1);
  std::vector<std::span<std::byte>> blocks(40);
  for (int round = 0; round < 1000 + blocks.size(); ++round) {
    const size_t slot = round < 1000 ? random() % blocks.size() : round - 1000;
    std::span<std::byte>& block = blocks[slot];
    if (block.data() != nullptr) {
      const std::string expected(block.size(), static_cast<char>(slot));
      ASSERT_EQ(std::memcmp(block.data(), expected.data(), block.size()), 0);
      allocator.release(block.data(), std::ssize(block));
    }
    if (round >= 1000) continue;
    const int64_t size = static_cast<int64_t>(random() % (1 << random() % 22));
    block = {allocator.allocate(size), static_cast<size_t>(size)};
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block.data()) % kAlignment, 0);
    std::memset(block.data(), static_cast<int>(slot), size);
  }
  EXPECT_EQ(allocator.statistics().in_use, 0);
}

TEST(Allocator, ProgramsThatTakeTurnsSoonStopFaulting) {
#ifdef RABBET_IS_SANITIZED
  GTEST_SKIP() << "a sanitizer takes page faults of its own";
#endif
  PoolAllocator allocator(1024 * kMiB, 1h);
  const auto take_turns = [&] {
    touch(allocator, {20 * kMiB, 11 * kMiB, 300'000});
    touch(allocator, {40 * kMiB});
    touch(allocator, {100'000, 9 * kMiB, 9 * kMiB, 9 * kMiB});
  };
  take_turns();
  take_turns();
  const int64_t before = page_faults();
  take_turns();
  EXPECT_LT(page_faults() - before, 4);
}

TEST(Allocator, KeepsLittleMoreThanWasEverNeededAtOnce) {
  PoolAllocator allocator(int64_t{1} << 40, 1h);
  for (int64_t size = 10 * kMiB; size <= 200 * kMiB; size += 10 * kMiB) const Storage block(allocator, size);
  EXPECT_EQ(allocator.statistics().peak_in_use, 200 * kMiB);
  EXPECT_LT(allocator.statistics().idle, 250 * kMiB);
}

TEST(Allocator, ReturnsWhatGoesUnusedEvenWhilePartOfItIsBusy) {
  PoolAllocator allocator(1024 * kMiB, 2ms);
  touch(allocator, {32 * kMiB});
  while (allocator.statistics().idle > 2 * kMiB) touch(allocator, {kMiB});
  while (allocator.statistics().idle > 0) std::this_thread::sleep_for(1ms);
  EXPECT_EQ(allocator.statistics().in_use, 0);
}

TEST(Allocator, RefusesToPassItsLimit) {
  PoolAllocator allocator(64 * kMiB, 1h);
  const Storage held(allocator, 48 * kMiB);
  EXPECT_EQ(refusal(allocator, 24 * kMiB),
            "out of memory: cannot allocate 24.0 MiB, with 48.0 MiB of 64.0 MiB in use by arrays");
  EXPECT_NE(refusal(allocator, INT64_MAX), "");
  EXPECT_EQ(refusal(allocator, 8 * kMiB), "");
}

TEST(Allocator, CountsPromisedPagesAgainstWhatTheSystemHasLeft) {
  PoolAllocator allocator(INT64_MAX / 2, 1h);
  const int64_t most = system_memory().available / 4 * 3;
  const Storage untouched(allocator, most);
  EXPECT_NE(refusal(allocator, most), "");
}

TEST(Transfer, CopiesArraysOfAnyStrides) {
  std::mt19937 random(2);
  std::vector<std::byte> memory(size_t{8} << 20);
  for (size_t i = 0; i < memory.size(); i += 4) {
    const uint32_t word = random();
    std::memcpy(&memory[i], &word, 4);
  }
  using enum ElementType;
  for (int trial = 0; trial < 300; ++trial) {
    HostArray array = {{std::array{S4, F16, F32, C64, C128}[trial % 5]}, &memory[memory.size() / 2]};
    for (int axis = 0, rank = trial / 5 % 5; axis < rank; ++axis) {
      array.type.dims.push_back(static_cast<int64_t>(random() % (rank <= 2 ? 70 : 6)));
    }
    Dims order = all_axes(array.type.rank());
    std::shuffle(order.begin(), order.end(), random);
    array.byte_strides = byte_strides_of(array.type, order);
    for (int64_t& stride : array.byte_strides) stride *= std::array{1, 1, 1, 0, -1, 2}[random() % 6];

    const BufferPtr buffer = copy_from_host(array, PoolAllocator::shared());
    const int width = byte_width(array.type.element);
    Dims index(array.type.rank());
    for (int64_t i = 0; i < array.type.size(); ++i, advance(index, array.type.dims)) {
      const int64_t offset = std::inner_product(index.begin(), index.end(), array.byte_strides.begin(), int64_t{0});
      ASSERT_EQ(std::memcmp(buffer->data() + i * width, static_cast<const std::byte*>(array.data) + offset, width), 0)
          << to_string(array.type) << " with strides " << join(array.byte_strides);
    }
  }
}

TEST(Transfer, CopiesLargeArraysToTheLastByte) {
  std::vector<int32_t> numbers(kMiB + 3);
  std::iota(numbers.begin(), numbers.end(), 0);
  const BufferPtr buffer =
      copy_from_host({{ElementType::S32, {std::ssize(numbers)}}, numbers.data()}, PoolAllocator::shared());
  EXPECT_EQ(std::memcmp(buffer->data(), numbers.data(), 4 * numbers.size()), 0);
}

TEST(Transfer, CopiesOutOnceWrittenAndInTheLayoutAsked) {
  std::vector<int32_t> source(6), copied(6);
  bool given_back = false;
  Buffer pending = *borrow_from_host({{ElementType::S32, {2, 3}}, source.data()}, [&] { given_back = true; });
  const EventPtr written = pending.written = std::make_shared<Event>();
  const BufferPtr twin = duplicate(std::make_shared<const Buffer>(std::move(pending)), PoolAllocator::shared());
  const EventPtr done = copy_to_host(twin, copied.data(), Dims{0, 1});
  EXPECT_FALSE(is_finished(done));
  EXPECT_FALSE(given_back);

  std::iota(source.begin(), source.end(), 0);
  written->finish();
  await(done);
  EXPECT_EQ(copied, (std::vector{0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(given_back);
}

}  // namespace
}  // namespace rabbet::runtime
