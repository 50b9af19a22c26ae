#include "pjrt/callback_relay.h"

#include <chrono>

#include "runtime/work_queue.h"

namespace rabbet::pjrt {
namespace {

// A short callback takes about as long as waking a sleeping thread, so each side spins for this long before it sleeps.
constexpr std::chrono::microseconds kSpinTime(100);
constexpr std::chrono::milliseconds kPollPeriod(20);

}  // namespace

void CallbackRelay::announce(FunctionRef<void()> change) {
  {
    const std::lock_guard lock(mutex_);
    change();
  }
  changed_.notify_all();
}

void CallbackRelay::send(FunctionRef<void()> callback) {
  announce([&] { callback_ = &callback; });
  const auto is_answered = [&] { return callback_ == nullptr || has_left_; };
  runtime::spin_until(is_answered, kSpinTime);
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, is_answered);
  }
  if (callback_.exchange(nullptr) != nullptr) callback();
}

bool CallbackRelay::serve_until(runtime::Event& event, FunctionRef<bool()> must_leave) {
  event.when_finished([self = shared_from_this()](const Error*) { self->announce([] {}); });
  const auto has_news = [&] { return callback_ != nullptr || event.is_finished(); };
  runtime::spin_until(has_news, kSpinTime);
  while (!event.is_finished()) {
    if (must_leave()) {
      announce([&] { has_left_ = true; });
      return false;
    }
    if (const FunctionRef<void()>* callback = callback_) {
      (*callback)();
      announce([&] { callback_ = nullptr; });
      runtime::spin_until(has_news, kSpinTime);
    }
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kPollPeriod, has_news);
  }
  return true;
}

}  // namespace rabbet::pjrt
