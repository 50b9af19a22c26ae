#include "backends/cuda/driver/pool.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace rabbet::cuda {
namespace {

using runtime::describe_bytes;

constexpr int64_t kGrain = 256;
// The card's page size.
constexpr int64_t kChunkGrain = int64_t{2} << 20;

int64_t rounded(int64_t bytes) { return round_up(std::max<int64_t>(bytes, 1), kGrain); }
bool is_small(int64_t bytes) { return bytes <= kChunkGrain / 2; }

}  // namespace

abi::Address Pool::allocate(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  abi::Address block = 0;
  if (bytes <= card_bytes_)
    block = is_small(bytes) ? take_small(rounded(bytes)) : take_large(round_up(bytes, kChunkGrain));
  if (block == 0) {
    throw Error(ErrorCode::ResourceExhausted,
                text("out of GPU memory: cannot allocate {}, with {} of {} in use by arrays", describe_bytes(bytes),
                     describe_bytes(in_use_.now), describe_bytes(card_bytes_)));
  }
  in_use_.add(rounded(bytes));
  return block;
}

void Pool::release(abi::Address block, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  in_use_.add(-rounded(bytes));
  if (is_small(bytes)) {
    unused_blocks_.insert({rounded(bytes), block});
    unused_block_bytes_ += rounded(bytes);
  } else {
    unused_chunks_.insert({chunks_.at(block), block});
  }
}

runtime::MemoryStatistics Pool::statistics() const {
  const std::lock_guard lock(mutex_);
  return {.in_use = in_use_.now, .peak_in_use = in_use_.peak, .idle = taken_ - in_use_.now, .limit = card_bytes_};
}

// Reuses an unused chunk that is at most an eighth too large, or else takes a new one.
abi::Address Pool::take_large(int64_t bytes) {
  const auto fit = unused_chunks_.lower_bound({bytes, 0});
  if (fit == unused_chunks_.end() || fit->first > bytes + bytes / 8) return grow(bytes);
  return unused_chunks_.extract(fit).value().second;
}

// Takes a block of this very size, or else the front of the smallest gap that is large enough.
abi::Address Pool::take_small(int64_t bytes) {
  if (const auto same = unused_blocks_.lower_bound({bytes, 0}); same != unused_blocks_.end() && same->first == bytes) {
    unused_block_bytes_ -= bytes;
    return unused_blocks_.extract(same).value().second;
  }
  const auto has_gap = [&] { return gaps_.lower_bound({bytes, 0}) != gaps_.end(); };
  if (!has_gap() && unused_block_bytes_ > card_bytes_ / 16) dissolve_unused_blocks();
  if (const abi::Address chunk = has_gap() ? 0 : grow(kChunkGrain); chunk != 0) add_gap(chunk, kChunkGrain);
  if (!has_gap()) return 0;
  const auto [size, first] = *gaps_.lower_bound({bytes, 0});
  remove_gap(first, size);
  if (size > bytes) add_gap(first + bytes, size - bytes);
  return first;
}

abi::Address Pool::grow(int64_t bytes) {
  abi::Address chunk = 0;
  const auto try_to_take = [&] {
    const Access access(context_);
    const abi::Result result = driver().allocate.attempt(&chunk, bytes);
    if (result != abi::Result::OutOfMemory) driver().allocate.check(result);
    return result == abi::Result::Success;
  };
  // A loop's workspace is idle while its results are allocated, and may be over half of the card by itself.
  const int64_t largest = unused_chunks_.empty() ? 0 : unused_chunks_.rbegin()->first;
  if (taken_ - in_use_.now - largest > card_bytes_ / 2) return_unused_chunks();
  if (!try_to_take()) {
    return_unused_chunks();
    if (!try_to_take()) return 0;
  }
  chunks_.emplace(chunk, bytes);
  taken_ += bytes;
  return chunk;
}

void Pool::dissolve_unused_blocks() {
  for (const auto& [bytes, block] : std::exchange(unused_blocks_, {})) add_gap(block, bytes);
  unused_block_bytes_ = 0;
}

void Pool::return_unused_chunks() {
  dissolve_unused_blocks();
  while (!gaps_.empty() && gaps_.rbegin()->first == kChunkGrain) {
    const abi::Address chunk = gaps_.rbegin()->second;
    remove_gap(chunk, kChunkGrain);
    unused_chunks_.insert({kChunkGrain, chunk});
  }
  if (unused_chunks_.empty()) return;
  const Access access(context_);
  // A block may be released while a transfer still has to reach it.
  driver().wait_for_stream(context_.background());
  while (!unused_chunks_.empty()) {
    const auto [bytes, chunk] = *unused_chunks_.begin();
    driver().free(chunk);
    unused_chunks_.erase(unused_chunks_.begin());
    chunks_.erase(chunk);
    taken_ -= bytes;
  }
}

// Neighbouring gaps are merged unless they are in different chunks, as no copy may span two chunks.
void Pool::add_gap(abi::Address first, int64_t bytes) {
  const auto next = gaps_by_address_.find(first + bytes);
  if (next != gaps_by_address_.end() && !chunks_.contains(next->first)) {
    const auto [start, size] = *next;
    remove_gap(start, size);
    bytes += size;
  }
  const auto after = gaps_by_address_.lower_bound(first);
  if (after != gaps_by_address_.begin() && !chunks_.contains(first)) {
    if (const auto [start, size] = *std::prev(after); start + size == first) {
      remove_gap(start, size);
      first = start;
      bytes += size;
    }
  }
  gaps_by_address_[first] = bytes;
  gaps_.insert({bytes, first});
}

void Pool::remove_gap(abi::Address first, int64_t bytes) {
  gaps_.erase({bytes, first});
  gaps_by_address_.erase(first);
}

}  // namespace rabbet::cuda
