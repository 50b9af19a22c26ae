#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

namespace rabbet::runtime {

inline constexpr int64_t kAlignment = 64;

// Formats a size for people, such as "1.5 GiB".
std::string describe_bytes(int64_t bytes);

// Blocks that are aligned to kAlignment.
class Allocator {
 public:
  virtual ~Allocator() = default;
  // Throws ResourceExhausted if there is no room.
  virtual std::byte* allocate(int64_t bytes) = 0;
  // `bytes` must be the size that was asked for.
  virtual void release(std::byte* block, int64_t bytes) = 0;
  // Whether its blocks are a GPU's, which the host cannot address.
  virtual bool is_remote() const { return false; }
};

struct MemoryStatistics {
  int64_t in_use = 0;
  int64_t peak_in_use = 0;
  int64_t idle = 0;  // Taken from the system, and waiting to be used again.
  int64_t limit = 0;
};

// A GPU's memory. It lasts as long as the process, and any thread may use it.
class RemoteMemory : public Allocator {
 public:
  bool is_remote() const final { return true; }
  // CUDA's number for the card.
  virtual int device() const = 0;
  virtual MemoryStatistics statistics() const = 0;

  // Work that starts later sees what these wrote, and `from` may be reused as soon as they return.
  virtual void upload(std::byte* to, const std::byte* from, int64_t bytes) = 0;
  virtual void download(std::byte* to, const std::byte* from, int64_t bytes) = 0;
  virtual void copy(std::byte* to, const std::byte* from, int64_t bytes) = 0;
  // Waits for the copies above, and for CUDA's default stream, so that arrays can pass to or from another library.
  virtual void synchronize() = 0;
};

// How many bytes are allocated now, and the most that ever were.
struct Tally {
  std::atomic<int64_t> now = 0, peak = 0;

  void add(int64_t bytes);
};

// Takes from another allocator, and keeps its own tally.
class CountingAllocator final : public Allocator {
 public:
  explicit CountingAllocator(Allocator& source) : source_(source) {}

  std::byte* allocate(int64_t bytes) override;
  void release(std::byte* block, int64_t bytes) override;
  const Tally& in_use() const { return in_use_; }

 private:
  Allocator& source_;
  Tally in_use_;
};

// The host's caching allocator. The pages of large blocks stay mapped when they are released, and are split and joined
// to serve later requests, so a program that runs again and again takes no page faults.
//
// Other libraries cannot ask for those pages, so under a cap on the process's memory the pool holds on to few.
class PoolAllocator final : public Allocator {
 public:
  // Pages that go unused for `patience` return to the system. `is_capped` says that `limit` is a control group's.
  PoolAllocator(int64_t limit, std::chrono::milliseconds patience, bool is_capped = false);
  ~PoolAllocator() override;
  PoolAllocator(const PoolAllocator&) = delete;
  PoolAllocator& operator=(const PoolAllocator&) = delete;

  // The process's allocator, limited by the machine or the control group. It is never destroyed.
  static PoolAllocator& shared();

  // Refuses rather than promise memory that the system could not back.
  std::byte* allocate(int64_t bytes) override;
  void release(std::byte* block, int64_t bytes) override;

  // Called before an allocation is refused. It frees whatever is only a cache, and returns whether there was any.
  using Reclaimer = bool (*)();
  void set_reclaimer(Reclaimer reclaimer) { reclaimer_ = reclaimer; }

  MemoryStatistics statistics() const;
  // The account of the devices with this ordinal. It lasts as long as the pool, as arrays may outlive their device.
  CountingAllocator& account(int ordinal);

 private:
  std::byte* allocate_pooled(int64_t bytes);
  bool grow(int64_t bytes);
  bool system_can_back(int64_t bytes);
  void add_idle(std::byte* first, int64_t bytes);
  void remove_idle(std::byte* first, int64_t bytes);
  void shrink_idle_to(int64_t bytes);
  void respect_caps(std::byte* released, int64_t bytes);
  void return_unused_pages();
  void resume_in_child();

  const int64_t limit_;
  const std::chrono::milliseconds patience_;
  const bool is_capped_;
  Tally in_use_;
  std::atomic<Reclaimer> reclaimer_ = nullptr;

  mutable std::mutex mutex_;
  std::map<int, CountingAllocator> accounts_;
  std::map<std::byte*, int64_t> idle_by_address_;
  std::set<std::pair<int64_t, std::byte*>> idle_by_size_;
  int64_t idle_ = 0;
  int64_t least_idle_ = 0;   // The low point of `idle_` in this period of `patience_`: that much was never needed.
  int64_t recent_peak_ = 0;  // The peak of the bytes in use, since unused pages were last returned.
  int64_t unchecked_ = 0;    // Bytes mapped since the system was last asked how much it has left.
  int64_t released_ = 0;     // Bytes released since the process's limits were last read.
  bool closing_ = false;
  std::condition_variable closed_;
  std::thread janitor_;  // Returns unused pages to the system. It runs only while some are idle.
  bool janitor_running_ = false;
};

}  // namespace rabbet::runtime
