#include "runtime/device.h"

#include <algorithm>

#include "runtime/flight.h"

namespace rabbet::runtime {

ThreadPool& Device::pool_among(int devices) {
  if (devices == 1) return ThreadPool::shared();
  const int threads = std::max(1, ThreadPool::shared().threads() / devices);
  Pools& pools = pools_.get();
  const std::lock_guard lock(pools.mutex);
  return pools.by_size.try_emplace(threads, threads).first->second;
}

void Device::cancel() {
  is_stopped_ = true;
  Flight::for_each([this](Flight& flight) {
    if (flight.manifest.device == this) flight.cancel();
  });
}

void Device::stop() {
  cancel();
  backlog().wait_until_empty();
}

}  // namespace rabbet::runtime
