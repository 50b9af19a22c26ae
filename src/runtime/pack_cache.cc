#include "runtime/pack_cache.h"

#include <algorithm>

#include "base/error.h"
#include "base/pages.h"
#include "base/per_process.h"

namespace rabbet::runtime {
namespace {

constexpr int64_t kMemoryPerCachedByte = 8;
// Other libraries cannot reclaim the copies' memory. So the cache leaves the first fraction of the machine's memory
// free, and takes at most the second fraction of a capped address space.
constexpr int64_t kMemoryPerFreeByte = 4, kMappingLimitPerCachedByte = 256;
constexpr std::chrono::milliseconds kBetweenChecks(250);

}  // namespace

PackCache& PackCache::shared() {
  static auto* const cache = [] {
    PoolAllocator::shared().set_reclaimer([] { return shared().clear(); });
    return new PerProcess<PackCache>;
  }();
  static const int64_t limit = PoolAllocator::shared().statistics().limit / kMemoryPerCachedByte;
  return cache->get(limit, std::chrono::seconds(30));
}

PackCache::Loan PackCache::borrow(const Request& request, CountingAllocator& account) {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  if (!request.source->watch() && !request.is_constant) return {};
  yield_if_memory_is_short(now);
  const auto [found, is_new] = entries_.try_emplace({request.source, request.layout});
  Entry& entry = found->second;
  entry.last_use = now;
  if (entry.copy) return entry.is_filled ? Loan{entry.copy, true} : Loan{};
  if ((is_new && !request.is_constant) || !make_room(request.bytes, now)) return {};
  try {
    entry.copy = std::make_shared<const Storage>(account, request.bytes);
  } catch (const Error&) {
    return {};  // There is no memory for it, and the run needs none.
  }
  entry.account = &account;
  bytes_ += entry.bytes = request.bytes;
  return {entry.copy, false};
}

void PackCache::give_back(const Request& request, const Loan& loan) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find({request.source, request.layout});
  if (found == entries_.end() || found->second.copy != loan.copy) return;
  found->second.is_filled = loan.is_filled;
  if (!loan.is_filled) drop_copy(found->second);
}

void PackCache::forget(const Storage* source) {
  const std::lock_guard lock(mutex_);
  for (auto entry = entries_.lower_bound({source, {}}); entry != entries_.end() && entry->first.first == source;) {
    drop_copy(entry->second);
    entry = entries_.erase(entry);
  }
}

bool PackCache::clear() {
  const std::lock_guard lock(mutex_);
  const bool had_copies = bytes_ > 0;
  for (auto& [key, entry] : entries_) drop_copy(entry);
  return had_copies;
}

int64_t PackCache::bytes_in(const CountingAllocator& account) const {
  const std::lock_guard lock(mutex_);
  int64_t bytes = 0;
  for (const auto& [key, entry] : entries_) bytes += entry.account == &account ? entry.bytes : 0;
  return bytes;
}

// A model that is larger than the cache keeps the layers that came first. Dropping the least recently used would always
// drop the layer that is needed next.
bool PackCache::make_room(int64_t bytes, Clock::time_point now) {
  for (auto entry = entries_.begin(); entry != entries_.end() && bytes_ + bytes > room_; ++entry) {
    if (now - entry->second.last_use > patience_) drop_copy(entry->second);
  }
  return bytes_ + bytes <= room_;
}

void PackCache::yield_if_memory_is_short(Clock::time_point now) {
  if (now - last_check_ < kBetweenChecks) return;
  last_check_ = now;
  const SystemMemory memory = system_memory();
  const int64_t spare = bytes_ + memory.available - memory.total / kMemoryPerFreeByte;
  room_ = std::min({limit_, spare, mapping_limit() / kMappingLimitPerCachedByte});
  for (auto entry = entries_.begin(); entry != entries_.end() && bytes_ > room_; ++entry) drop_copy(entry->second);
}

// A run that has been lent the copy keeps it alive until it ends.
void PackCache::drop_copy(Entry& entry) {
  bytes_ -= entry.bytes;
  entry = {.last_use = entry.last_use};
}

}  // namespace rabbet::runtime
