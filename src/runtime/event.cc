#include "runtime/event.h"

#include <utility>

namespace rabbet::runtime {

void Event::finish(std::optional<Error> error) {
  std::vector<Listener> listeners;
  {
    const std::lock_guard lock(mutex_);
    error_ = std::move(error);
    listeners.swap(listeners_);
    finished_.store(true, std::memory_order_release);
  }
  finished_.notify_all();
  for (const Listener& listener : listeners) listener(wait());
}

const Error* Event::wait() const {
  finished_.wait(false, std::memory_order_acquire);
  return error_ ? &*error_ : nullptr;
}

void Event::when_finished(Listener listener) {
  {
    const std::lock_guard lock(mutex_);
    if (!is_finished()) return listeners_.push_back(std::move(listener));
  }
  listener(wait());
}

void await(const EventPtr& event) {
  if (const Error* error = event ? event->wait() : nullptr) throw *error;
}

EventPtr after(const EventPtr& event, std::function<void()> work) {
  if (!event) {
    work();
    return nullptr;
  }
  auto done = std::make_shared<Event>();
  event->when_finished([done, work = std::move(work)](const Error* error) {
    if (error != nullptr) return done->finish(*error);
    try {
      work();
    } catch (...) {
      return done->finish(current_error());
    }
    done->finish();
  });
  return done;
}

}  // namespace rabbet::runtime
