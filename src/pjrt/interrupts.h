#pragma once

#include "pjrt/callback_relay.h"

namespace rabbet::pjrt {

// The span of a call into Rabbet that may block. On Python's main thread, a Ctrl-C within it is kept from Python until
// it ends, and the call should end soon. On other threads, and within another such call, it does nothing.
class Interruptible {
 public:
  Interruptible();
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

  bool is_watched() const { return is_watched_; }
  bool was_interrupted() const;
  // From here on the call's results replace arrays of the program's, so they must reach it.
  void note_donation() const;
  // Returns false if Ctrl-C came before `event` had finished. It serves `relay`, if there are any.
  bool wait_for(const runtime::EventPtr& event, CallbackRelay* relay = nullptr) const;

 private:
  const bool is_watched_;
  bool is_overdue_ = false;  // A signal had been held back for long enough when it began.
};

// Whether this thread is in Python's buffer protocol, as for np.asarray(x). jaxlib waits for the array there without
// looking for signals, so Rabbet waits first.
bool is_exporting_buffer();

}  // namespace rabbet::pjrt
