#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace rabbet {

// How many forks lie between the first process and this one.
uint64_t fork_depth();

// A T that has threads, made on first use. A forked child has none of those threads, and their locks may be held for
// ever, so it abandons its parent's T and makes another.
template <typename T>
class PerProcess {
 public:
  PerProcess() = default;
  ~PerProcess() {
    if (Slot* slot = slot_; slot != nullptr && slot->depth == fork_depth()) delete slot;
  }
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;

  // `arguments` are for T's constructor.
  T& get(const auto&... arguments) {
    const uint64_t depth = fork_depth();
    Slot* slot = slot_.load(std::memory_order_acquire);
    if (slot != nullptr && slot->depth == depth) return slot->value;
    std::unique_ptr<Slot> fresh(new Slot{depth, T(arguments...)});
    return (slot_.compare_exchange_strong(slot, fresh.get()) ? fresh.release() : slot)->value;
  }

 private:
  struct Slot {
    uint64_t depth;
    T value;
  };

  std::atomic<Slot*> slot_ = nullptr;
};

}  // namespace rabbet
