#pragma once

#include <map>

#include "backends/cuda/driver/pool.h"
#include "backends/cuda/driver/queue.h"
#include "backends/cuda/driver/transfers.h"
#include "runtime/allocator.h"
#include "runtime/event.h"
#include "runtime/work_queue.h"

namespace rabbet::cuda {

// One card, for the whole process. Its functions take their own Access.
class Gpu final : public runtime::RemoteMemory {
 public:
  // The card of a device. If there are more devices than cards, they share. A card is not touched until it is first
  // asked for.
  static Gpu& of_device(int ordinal);

  explicit Gpu(int device);

  int device() const override { return device_; }
  Context& context() { return context_; }
  Queue make_queue() { return {context_, lanes_}; }
  // An event that finishes when the card has reached `end`. A dedicated thread waits for that.
  runtime::EventPtr watch(Event end);

  std::byte* allocate(int64_t bytes) override { return block_at(pool_.allocate(bytes)); }
  void release(std::byte* block, int64_t bytes) override { pool_.release(address_of(block), bytes); }
  void upload(std::byte* to, const std::byte* from, int64_t bytes) override;
  void download(std::byte* to, const std::byte* from, int64_t bytes) override;
  void copy(std::byte* to, const std::byte* from, int64_t bytes) override;
  void synchronize() override;
  runtime::MemoryStatistics statistics() const override { return pool_.statistics(); }

 private:
  const int device_;
  Context context_;
  Pool pool_;
  Transfers transfers_;
  Spares<Lane> lanes_;
  runtime::WorkQueue watcher_{1};
};

// A T for each card that has needed one, by the driver's number for it.
template <typename T>
class PerCard {
 public:
  // `arguments` are for T's constructor.
  template <typename... Args>
  T& of(int device, Args&&... arguments) {
    const std::lock_guard lock(mutex_);
    return things_.try_emplace(device, std::forward<Args>(arguments)...).first->second;
  }

 private:
  std::mutex mutex_;
  std::map<int, T> things_;
};

}  // namespace rabbet::cuda
