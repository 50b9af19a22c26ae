#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/error.h"

namespace rabbet::runtime {

// The end of some work, and whether it failed.
class Event {
 public:
  // Takes the error, or null. It must not throw.
  using Listener = std::function<void(const Error* error)>;

  // Call it once. It runs the listeners.
  void finish(std::optional<Error> error = std::nullopt);

  bool is_finished() const { return finished_.load(std::memory_order_acquire); }
  // Blocks until the work ends, and returns its error or null.
  const Error* wait() const;
  // Runs `listener` on the thread that finishes the work, or at once if it is over.
  void when_finished(Listener listener);

 private:
  std::atomic<bool> finished_ = false;
  std::optional<Error> error_;
  std::mutex mutex_;
  std::vector<Listener> listeners_;
};

// A null event means that the work has already succeeded, which is the usual case.
using EventPtr = std::shared_ptr<Event>;

inline bool is_finished(const EventPtr& event) { return !event || event->is_finished(); }
// Blocks until the work ends, and throws its error.
void await(const EventPtr& event);
// Runs `work` once `event` has succeeded, and returns the event of its end. That has the error of either, if one fails.
EventPtr after(const EventPtr& event, std::function<void()> work);

}  // namespace rabbet::runtime
