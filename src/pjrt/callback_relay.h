#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "base/function_ref.h"
#include "runtime/event.h"

namespace rabbet::pjrt {

// Lets a caller wait for a run on a device's thread as if the run were on its own: it does the run's Python callbacks
// meanwhile. Unlike a run on its own thread, it can leave, and the run then does the rest of them itself.
class CallbackRelay : public std::enable_shared_from_this<CallbackRelay> {
 public:
  // Under which a run finds it in its user data. The ids of XLA's types are positive.
  static constexpr int64_t kTypeId = -1;

  // For the run. It returns once `callback`, which must not throw, is done.
  void send(FunctionRef<void()> callback);
  // For the caller. It returns true once `event` has finished, or false once `must_leave` holds, which it asks fifty
  // times a second. The event keeps this object alive.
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
