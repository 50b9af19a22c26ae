#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "cuda/harness.h"
#include "testing/errors.h"

namespace rabbet::cuda {
namespace {

constexpr int64_t kMiB = 1 << 20, kCardBytes = 4096 * kMiB;

using Memory = OnStandIn;

TEST_F(Memory, TakesOnlyWhatItNeedsAndUsesItAgain) {
  Pool pool(gpu_.context(), kCardBytes);
  const Counts counts = {"cuMemAlloc", "bytes"};
  for (int round = 0; round < 3; ++round) {
    const abi::Address small = pool.allocate(10), empty = pool.allocate(0), large = pool.allocate(5 * kMiB);
    EXPECT_NE(small, empty);
    pool.release(small, 10);
    pool.release(large, 5 * kMiB);
    pool.release(empty, 0);
  }
  EXPECT_EQ(counts.rise(), (Dims{2, 8 * kMiB}));
}

// The result of each step outlives its workspace, which is over half of the card.
TEST_F(Memory, ALoopThatFitsNeverCallsTheDriverOnceWarm) {
  Pool pool(gpu_.context(), kCardBytes);
  const int64_t result_bytes = 4 * kMiB, workspace_bytes = 2200 * kMiB;
  abi::Address result = pool.allocate(result_bytes);
  const auto step = [&] {
    const abi::Address next = pool.allocate(result_bytes);
    pool.release(pool.allocate(workspace_bytes), workspace_bytes);
    pool.release(std::exchange(result, next), result_bytes);
  };
  step();
  const Counts counts = {"cuMemAlloc", "cuMemFree"};
  for (int i = 0; i < 5; ++i) step();
  EXPECT_EQ(counts.rise(), (Dims{0, 0}));
  // Finding the card full, it gives back what it does not use.
  pool.release(result, result_bytes);
  EXPECT_THROW(pool.allocate(kCardBytes), Error);
  EXPECT_EQ(pool.statistics().idle, 0);
}

TEST_F(Memory, BlocksNeverOverlapAndAllComeTogetherAgain) {
  const Counts counts = {"bytes"};
  Pool pool(gpu_.context(), kCardBytes);
  std::mt19937 random(1);
  std::map<abi::Address, int64_t> blocks;
  for (int i = 0; i < 2000; ++i) {
    const int64_t bytes = random() % (1 << random() % 23) + 1;
    const auto block = blocks.emplace(pool.allocate(bytes), bytes).first;
    ASSERT_EQ(block->first % 256, 0);
    ASSERT_TRUE(block == blocks.begin() || std::prev(block)->first + std::prev(block)->second <= block->first);
    ASSERT_TRUE(std::next(block) == blocks.end() || block->first + bytes <= std::next(block)->first);
    if (blocks.size() < 100) continue;
    const auto gone = blocks.extract(std::next(blocks.begin(), random() % blocks.size()));
    pool.release(gone.key(), gone.mapped());
  }
  for (const auto& [address, bytes] : blocks) pool.release(address, bytes);
  EXPECT_THROW(pool.allocate(kCardBytes), Error);
  EXPECT_EQ(counts.rise(), Dims{0});
}

TEST_F(Memory, IdleChunksMakeWayWhenTheCardIsFull) {
  gpu_.release(gpu_.allocate(1500 * kMiB), 1500 * kMiB);
  const runtime::Storage most(gpu_, 3000 * kMiB);
  for (const int64_t bytes : {2000 * kMiB, INT64_MAX}) {
    EXPECT_THAT(testing::error_of([&] { gpu_.allocate(bytes); }, ErrorCode::ResourceExhausted),
                ::testing::EndsWith("with 2.9 GiB of 4.0 GiB in use by arrays"));
  }
}

TEST_F(Memory, UploadsDoNotWait) {
  // This leaves a fresh buffer to be filled.
  const Area flush(Words(kMiB + 1));
  const Counts counts = {"waits"};
  std::deque<Area> areas;
  for (uint32_t i = 0; i < 100; ++i) areas.emplace_back(Words(100, i));
  EXPECT_EQ(counts.rise(), Dims{0});
  for (uint32_t i = 0; i < 100; ++i) EXPECT_EQ(areas[i].words(), Words(100, i));
}

TEST_F(Memory, LargeTransfersPassThroughInPieces) {
  Words words(3 * kMiB + 5);
  std::iota(words.begin(), words.end(), 0);
  const Area first(words), second(Words(words.size()));
  gpu_.copy(static_cast<std::byte*>(second.data()), static_cast<std::byte*>(first.data()), 4 * words.size());
  EXPECT_TRUE(second.words() == words);
}

}  // namespace
}  // namespace rabbet::cuda
