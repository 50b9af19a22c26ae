#pragma once

#include "pjrt/callback_relay.h"

namespace rabbet::pjrt {

// A scope around a call into Rabbet that may block. On Python's main thread, Ctrl-C is deferred until the scope ends,
// and the call should notice it and return soon. On other threads, or nested in another such scope, it does nothing.
class Interruptible {
 public:
  Interruptible();
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

  bool is_watched() const { return is_watched_; }
  bool was_interrupted() const;
  // Marks that the call has consumed donated arrays, so its results must reach the Python program despite Ctrl-C.
  void note_donation() const;
  // Returns false if Ctrl-C came before `event` had finished. It serves `relay`, if there are any.
  bool wait_for(const runtime::EventPtr& event, CallbackRelay* relay = nullptr) const;

 private:
  const bool is_watched_;
  bool is_overdue_ = false;  // Whether a deferred signal was already past its grace period when the scope began.
};

// Whether this thread is in Python's buffer protocol, as for np.asarray(x). jaxlib waits for the array there without
// looking for signals, so Rabbet waits first.
bool is_exporting_buffer();

}  // namespace rabbet::pjrt
