#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "base/per_process.h"
#include "runtime/allocator.h"
#include "runtime/backlog.h"
#include "runtime/buffer.h"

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

  // A GPU may still be at work on the last run that left the queue, so that it has the next before it goes idle.
  // This is that run's event, or null.
  EventPtr overlapping_run();
  // Makes `done` that event, and waits for the run that had it.
  void overlap(EventPtr done);
  // A workspace for a run that is about to be queued. Those runs take turns, so they share it.
  std::shared_ptr<const Storage> share_workspace(RemoteMemory& memory, int64_t bytes);
  // Waits for the queue and the GPU.
  void wait_until_idle();

  // Cancels all work, for good.
  void cancel();
  // The same, and waits until none is left.
  void stop();
  bool is_stopped() const { return is_stopped_; }

 private:
  const int ordinal_;
  Account& allocator_;
  std::atomic<bool> is_stopped_ = false;
  std::mutex mutex_;
  EventPtr overlapping_run_;
  std::weak_ptr<const Storage> workspace_;
  int64_t workspace_bytes_ = 0;
  PerProcess<Backlog> backlog_;
};

}  // namespace rabbet::runtime
