#include "runtime/device.h"

#include <utility>

namespace rabbet::runtime {
namespace {

// One task running and one waiting keep the device busy. More are let in only while they are cheap to hold.
constexpr int64_t kAlwaysAdmitted = 2;
constexpr int64_t kMostTasks = 64;
constexpr int64_t kMostBytes = int64_t{64} << 20;

}  // namespace

void Device::submit(int64_t bytes, std::function<void()> task) {
  {
    std::unique_lock lock(mutex_);
    retired_.wait(lock, [&] {
      return pending_tasks_ < kAlwaysAdmitted || (pending_tasks_ < kMostTasks && pending_bytes_ + bytes <= kMostBytes);
    });
    ++pending_tasks_;
    pending_bytes_ += bytes;
  }
  try {
    queue_.push([this, bytes, task = std::move(task)] {
      task();
      retire(bytes);
    });
  } catch (...) {
    retire(bytes);
    throw;
  }
}

void Device::retire(int64_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    --pending_tasks_;
    pending_bytes_ -= bytes;
  }
  retired_.notify_all();
}

void Device::stop() {
  stopped_ = 1;
  std::unique_lock lock(mutex_);
  retired_.wait(lock, [this] { return pending_tasks_ == 0; });
}

}  // namespace rabbet::runtime
