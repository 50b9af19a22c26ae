#pragma once

#include <atomic>

#include "base/per_process.h"
#include "runtime/allocator.h"
#include "runtime/backlog.h"

namespace rabbet::runtime {

// Memory, and a queue of programs to run.
class Device {
 public:
  Device(int ordinal, PoolAllocator& memory) : ordinal_(ordinal), allocator_(memory.account(ordinal)) {}
  ~Device() { stop(); }
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  // Its place among the devices of its process.
  int ordinal() const { return ordinal_; }
  Account& allocator() const { return allocator_; }

  Backlog& backlog() { return backlog_.get(); }
  // Whether this thread is running a program for some device. What it queued might have to wait for that very program.
  static bool is_any_current() { return WorkQueue::is_any_current(); }

  // Cancels all work, for good.
  void cancel();
  // The same, and waits until none is left.
  void stop();
  bool is_stopped() const { return is_stopped_; }

 private:
  const int ordinal_;
  Account& allocator_;
  std::atomic<bool> is_stopped_ = false;
  PerProcess<Backlog> backlog_;
};

}  // namespace rabbet::runtime
