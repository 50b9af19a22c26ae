#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "base/per_process.h"
#include "runtime/allocator.h"
#include "runtime/backlog.h"
#include "runtime/buffer.h"

// The run time, which all back ends share: devices and their queues, buffers and their allocator, events, custom calls
// and collectives. backend.h is the interface that a back end implements.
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
  CountingAllocator& allocator() const { return allocator_; }

  Backlog& backlog() { return backlog_.get(); }
  // Whether this thread is running a program for some device. If so, work that it queued might have to wait for that
  // very program.
  static bool is_any_current() { return WorkQueue::is_any_current(); }

  // The event of the last run that left the queue, or null. A GPU may still be at work on that run, so that the next
  // can be launched before it goes idle.
  EventPtr overlapping_run();
  // Makes `done` the overlapping run's event, and waits for the previous one.
  void overlap(EventPtr done);
  // A workspace for a run that is about to be queued. Queued runs take turns, so they can share one.
  std::shared_ptr<const Storage> share_workspace(RemoteMemory& memory, int64_t bytes);
  // Waits for the queue and the GPU.
  void wait_until_idle();

  // Cancels all work, for good.
  void cancel();
  // Cancels all work, and waits until none is left.
  void stop();
  bool is_stopped() const { return is_stopped_; }

 private:
  const int ordinal_;
  CountingAllocator& allocator_;
  std::atomic<bool> is_stopped_ = false;
  std::mutex mutex_;
  EventPtr overlapping_run_;
  std::weak_ptr<const Storage> workspace_;
  int64_t workspace_bytes_ = 0;
  PerProcess<Backlog> backlog_;
};

}  // namespace rabbet::runtime
