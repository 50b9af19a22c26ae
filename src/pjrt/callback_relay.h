#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "base/function_ref.h"
#include "runtime/event.h"

namespace rabbet::pjrt {

// Forwards a run's Python callbacks (the callbacks) from the device's thread to the caller that waits for the run, so
// they execute as if the run were on the caller's thread. The caller can stop waiting, as on Ctrl-C, and the run then
// executes its remaining callbacks itself.
class CallbackRelay : public std::enable_shared_from_this<CallbackRelay> {
 public:
  // The key of this object in a run's user data. XLA's type ids are positive, so it cannot collide with them.
  static constexpr int64_t kTypeId = -1;

  // Called by the run. Returns once `callback`, which must not throw, has been executed.
  void send(FunctionRef<void()> callback);
  // Called by the waiting thread. Executes callbacks, and returns true once `event` has finished, or false once
  // `must_leave` holds, which is polled every 20 ms. The event keeps this object alive.
  bool serve_until(runtime::Event& event, FunctionRef<bool()> must_leave);

 private:
  // Makes `change`, and wakes the other thread.
  void announce(FunctionRef<void()> change);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<const FunctionRef<void()>*> callback_ = nullptr;
  std::atomic<bool> has_left_ = false;
};

}  // namespace rabbet::pjrt
