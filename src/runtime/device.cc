#include "runtime/device.h"

#include "runtime/active_run.h"

namespace rabbet::runtime {

void Device::cancel() {
  is_stopped_ = true;
  ActiveRun::for_each([this](ActiveRun& active) {
    if (active.description.device == this) active.cancel();
  });
}

void Device::stop() {
  cancel();
  wait_until_idle();
}

EventPtr Device::overlapping_run() {
  const std::lock_guard lock(mutex_);
  return overlapping_run_;
}

void Device::overlap(EventPtr done) {
  {
    const std::lock_guard lock(mutex_);
    done.swap(overlapping_run_);
  }
  if (done) done->wait();
}

std::shared_ptr<const Storage> Device::share_workspace(RemoteMemory& memory, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Storage> workspace = workspace_.lock();
  if (workspace && workspace_bytes_ >= bytes) return workspace;
  workspace_ = workspace = std::make_shared<const Storage>(memory, bytes, &memory);
  workspace_bytes_ = bytes;
  return workspace;
}

void Device::wait_until_idle() {
  backlog().wait_until_empty();
  if (const EventPtr done = overlapping_run()) done->wait();
}

}  // namespace rabbet::runtime
