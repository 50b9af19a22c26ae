#pragma once

#include <map>
#include <mutex>
#include <set>

#include "backends/cuda/driver/context.h"
#include "runtime/allocator.h"

namespace rabbet::cuda {

// Takes a card's memory in chunks as it is needed, and keeps what is released for later requests, as the driver's own
// calls are slow and wait for the card.
//
// The driver takes back only whole chunks, so a small array that outlived a large one in the same chunk would strand
// the rest of it. A large block therefore has a chunk to itself, and only small ones share. Unused chunks go back when
// the pool has to grow, and the card is full or half idle. So a loop that repeats its requests never calls the driver.
//
// A released block is kept whole for the next request of its size. A loop's arrays then come round to the same
// addresses, and the graphs that hold those need not be captured again.
class Pool {
 public:
  Pool(Context& context, int64_t card_bytes) : context_(context), card_bytes_(card_bytes) {}

  // Aligned to 256. Throws ResourceExhausted if there is no room.
  abi::Address allocate(int64_t bytes);
  void release(abi::Address block, int64_t bytes);
  runtime::MemoryStatistics statistics() const;

 private:
  // Idle memory, by size and then by address.
  using Ranges = std::set<std::pair<int64_t, abi::Address>>;

  // These give 0 if the card is full.
  abi::Address take_large(int64_t bytes);
  abi::Address take_small(int64_t bytes);
  abi::Address grow(int64_t bytes);
  void dissolve_unused_blocks();
  void return_unused_chunks();
  void add_gap(abi::Address first, int64_t bytes);
  void remove_gap(abi::Address first, int64_t bytes);

  Context& context_;
  const int64_t card_bytes_;
  mutable std::mutex mutex_;
  std::map<abi::Address, int64_t> chunks_;
  Ranges unused_chunks_, unused_blocks_;  // Released large blocks, each a whole chunk, and released small ones.
  Ranges gaps_;                           // In the chunks that small blocks share.
  std::map<abi::Address, int64_t> gaps_by_address_;
  runtime::Tally in_use_;
  int64_t taken_ = 0;  // The bytes taken from the driver.
  int64_t unused_block_bytes_ = 0;
};

}  // namespace rabbet::cuda
