#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

#include "runtime/allocator.h"
#include "runtime/work_queue.h"

namespace rabbet::runtime {

// Memory, and a thread that runs programs one after another.
class Device {
 public:
  Device(int id, PoolAllocator& allocator) : id_(id), allocator_(allocator) {}
  ~Device() { stop(); }
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  int id() const { return id_; }
  PoolAllocator& allocator() const { return allocator_; }

  // Queues `task`, which must not throw, and for which `bytes` were allocated. A caller that is far ahead of the
  // device waits here, so that queued work holds a bounded amount of memory.
  void submit(int64_t bytes, std::function<void()> task);
  bool is_current_thread() const { return queue_.is_current(); }

  // Cancels all work, for good, and waits until the thread has none left.
  void stop();
  const std::atomic<int32_t>& stopped() const { return stopped_; }

 private:
  void retire(int64_t bytes);

  const int id_;
  PoolAllocator& allocator_;
  std::atomic<int32_t> stopped_ = 0;
  std::mutex mutex_;
  std::condition_variable retired_;
  int64_t pending_tasks_ = 0, pending_bytes_ = 0;
  WorkQueue queue_{1};
};

}  // namespace rabbet::runtime
