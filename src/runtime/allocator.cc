#include "runtime/allocator.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <memory>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/pages.h"

namespace rabbet::runtime {
namespace {

constexpr int64_t kSmallestPooled = int64_t{16} << 10;
// How far the pool may always exceed what the process has needed at once.
constexpr int64_t kSlack = int64_t{16} << 20;
constexpr int64_t kCheckInterval = int64_t{64} << 20;
// Reading the process's limits takes two system calls, so it is done once for each so many bytes that are released.
constexpr int64_t kLimitInterval = int64_t{2} << 20;
// Under a cap on memory, idle pages may hold only these fractions of it. An address space is usually several times the
// memory that it holds, so its fraction is the smaller.
constexpr int64_t kMappingLimitPerIdleByte = 256, kGroupLimitPerIdleByte = 64;

// malloc is several times quicker than aligned_alloc. The byte before the block says how far back its own starts.
std::byte* allocate_small(int64_t bytes) {
  auto* start = static_cast<std::byte*>(std::malloc(bytes + kAlignment));
  if (start == nullptr) return nullptr;
  const auto lead = kAlignment - reinterpret_cast<uintptr_t>(start) % kAlignment;
  start[lead - 1] = static_cast<std::byte>(lead);
  return start + lead;
}

void release_small(std::byte* block) { std::free(block - static_cast<int>(block[-1])); }

}  // namespace

std::string describe_bytes(int64_t bytes) {
  if (bytes < 1024) return text("{} bytes", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (; amount >= 1024; amount /= 1024) ++prefix;
  return text("{:.1f} {}iB", amount, *prefix);
}

void Tally::add(int64_t bytes) {
  const int64_t reached = now += bytes;
  for (int64_t seen = peak; reached > seen && !peak.compare_exchange_weak(seen, reached);) {
  }
}

std::byte* CountingAllocator::allocate(int64_t bytes) {
  std::byte* block = source_.allocate(bytes);
  in_use_.add(bytes);
  return block;
}

void CountingAllocator::release(std::byte* block, int64_t bytes) {
  in_use_.now -= bytes;
  source_.release(block, bytes);
}

PoolAllocator::PoolAllocator(int64_t limit, std::chrono::milliseconds patience, bool is_capped)
    : limit_(limit), patience_(patience), is_capped_(is_capped) {}

PoolAllocator::~PoolAllocator() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
    shrink_idle_to(0);
  }
  closed_.notify_all();
  if (janitor_.joinable()) janitor_.join();
}

PoolAllocator& PoolAllocator::shared() {
  static PoolAllocator* const allocator = [] {
    const SystemMemory memory = system_memory();
    auto* made = new PoolAllocator(memory.total, std::chrono::seconds(5), memory.is_capped);
    pthread_atfork([] { shared().mutex_.lock(); }, [] { shared().mutex_.unlock(); },
                   [] { shared().resume_in_child(); });
    return made;
  }();
  return *allocator;
}

// The janitor thread does not exist in a forked child, so it can be neither joined nor woken.
void PoolAllocator::resume_in_child() {
  std::construct_at(&janitor_);
  std::construct_at(&closed_);
  janitor_running_ = false;
  mutex_.unlock();
}

std::byte* PoolAllocator::allocate(int64_t bytes) {
  const auto attempt = [&]() -> std::byte* {
    if (bytes > limit_ - in_use_.now) return nullptr;
    return bytes < kSmallestPooled ? allocate_small(bytes) : allocate_pooled(bytes);
  };
  std::byte* block = attempt();
  if (const Reclaimer reclaim = reclaimer_; block == nullptr && reclaim != nullptr && reclaim()) block = attempt();
  if (block == nullptr) {
    throw Error(ErrorCode::ResourceExhausted,
                text("out of memory: cannot allocate {}, with {} of {} in use by arrays", describe_bytes(bytes),
                     describe_bytes(in_use_.now), describe_bytes(limit_)));
  }
  in_use_.add(bytes);
  return block;
}

void PoolAllocator::release(std::byte* block, int64_t bytes) {
  in_use_.now -= bytes;
  if (bytes < kSmallestPooled) return release_small(block);
  const std::lock_guard lock(mutex_);
  bytes = round_up(bytes, page_bytes());
  add_idle(block, bytes);
  respect_caps(block, bytes);
  shrink_idle_to(limit_ / 2);
  if (janitor_running_) return;
  if (janitor_.joinable()) janitor_.join();
  try {
    janitor_ = std::thread([this] { return_unused_pages(); });
    janitor_running_ = true;
  } catch (const std::exception&) {
    shrink_idle_to(0);  // No thread could start, so nothing would return the pages later.
  }
}

// Keeps idle pages within the caps on memory. A control group counts pages that have been touched, and reclaims those
// that are offered (offer_pages) before it kills anything. The process's own limits count all that is mapped, so there
// only unmapping helps.
void PoolAllocator::respect_caps(std::byte* released, int64_t bytes) {
  if (is_capped_ && idle_ > limit_ / kGroupLimitPerIdleByte) offer_pages(released, bytes);
  if (released_ += bytes; released_ < kLimitInterval) return;
  released_ = 0;
  shrink_idle_to(mapping_limit() / kMappingLimitPerIdleByte);
}

MemoryStatistics PoolAllocator::statistics() const {
  const std::lock_guard lock(mutex_);
  return {.in_use = in_use_.now, .peak_in_use = in_use_.peak, .idle = idle_, .limit = limit_};
}

CountingAllocator& PoolAllocator::account(int ordinal) {
  const std::lock_guard lock(mutex_);
  return accounts_.try_emplace(ordinal, static_cast<Allocator&>(*this)).first->second;
}

// Takes the front of the smallest idle range that is large enough.
std::byte* PoolAllocator::allocate_pooled(int64_t bytes) {
  bytes = round_up(bytes, page_bytes());
  const std::lock_guard lock(mutex_);
  recent_peak_ = std::max(recent_peak_, in_use_.now + bytes);
  const bool fits = !idle_by_size_.empty() && idle_by_size_.rbegin()->first >= bytes;
  if (!fits && !grow(bytes)) return nullptr;
  const auto [size, first] = *idle_by_size_.lower_bound({bytes, nullptr});
  remove_idle(first, size);
  if (size > bytes) add_idle(first + bytes, size - bytes);
  least_idle_ = std::min(least_idle_, idle_);
  return first;
}

// Maps a new range. Idle ranges, which are all too small, are unmapped first as needed, so that pooling adds little to
// the process's peak.
bool PoolAllocator::grow(int64_t bytes) {
  const int64_t size = round_up(bytes, kHugePageBytes);
  const int64_t ceiling = std::min(limit_, recent_peak_ + recent_peak_ / 8 + kSlack);
  shrink_idle_to(std::max<int64_t>(0, ceiling - in_use_.now - size));
  const auto try_to_map = [&] { return system_can_back(size) ? map_pages(size, bytes >= kHugePageBytes) : nullptr; };
  std::byte* first = try_to_map();
  if (first == nullptr) {
    shrink_idle_to(0);
    first = try_to_map();
  }
  if (first != nullptr) add_idle(first, size);
  return first != nullptr;
}

// Whether the system has memory for `bytes` more. Linux overcommits, and kills a process that touches too much.
bool PoolAllocator::system_can_back(int64_t bytes) {
  if (unchecked_ + bytes < kCheckInterval) {
    unchecked_ += bytes;
    return true;
  }
  const SystemMemory memory = system_memory();
  const int64_t untouched = std::max<int64_t>(0, in_use_.now + idle_ - memory.resident);
  if (bytes + untouched + kCheckInterval > memory.available) return false;
  unchecked_ = 0;
  return true;
}

void PoolAllocator::add_idle(std::byte* first, int64_t bytes) {
  if (const auto next = idle_by_address_.find(first + bytes); next != idle_by_address_.end()) {
    bytes += next->second;
    remove_idle(next->first, next->second);
  }
  if (const auto next = idle_by_address_.lower_bound(first); next != idle_by_address_.begin()) {
    const auto [previous, size] = *std::prev(next);
    if (previous + size == first) {
      remove_idle(previous, size);
      first = previous;
      bytes += size;
    }
  }
  idle_by_address_.emplace(first, bytes);
  idle_by_size_.emplace(bytes, first);
  idle_ += bytes;
}

void PoolAllocator::remove_idle(std::byte* first, int64_t bytes) {
  idle_by_address_.erase(first);
  idle_by_size_.erase({bytes, first});
  idle_ -= bytes;
}

// Small ranges go first: a large one can stand in for them.
void PoolAllocator::shrink_idle_to(int64_t bytes) {
  while (idle_ > bytes) {
    const auto [size, first] = *idle_by_size_.begin();
    const int64_t kept = std::max<int64_t>(0, size - round_up(idle_ - bytes, page_bytes()));
    remove_idle(first, size);
    unmap_pages(first + kept, size - kept);
    if (kept > 0) add_idle(first, kept);
  }
  least_idle_ = std::min(least_idle_, idle_);
}

void PoolAllocator::return_unused_pages() {
  std::unique_lock lock(mutex_);
  while (idle_ > 0) {
    least_idle_ = idle_;
    if (closed_.wait_for(lock, patience_, [this] { return closing_; })) break;
    shrink_idle_to(idle_ - least_idle_);
    recent_peak_ = std::min(recent_peak_, in_use_.now + idle_);
  }
  janitor_running_ = false;
}

}  // namespace rabbet::runtime
