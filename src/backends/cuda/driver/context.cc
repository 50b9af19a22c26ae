#include "backends/cuda/driver/context.h"

namespace rabbet::cuda {

Context::Context(int device) {
  driver().retain_context(&handle_, device);
  const Access access(*this);
  background_ = make_stream();
  started_runs_ = make_stream();
}

Access::Access(Context& context, Kind kind) {
  {
    const std::lock_guard turn(context.turnstile_);
    if (kind == Kind::Shared) shared_ = std::shared_lock(context.card_);
    if (kind == Kind::Sole) sole_ = std::unique_lock(context.card_);
  }
  driver().push_context(context.handle());
  try {
    if (kind == Kind::Sole) {
      driver().wait_for_stream(context.background());
      driver().wait_for_stream(context.started_runs());
    }
  } catch (...) {
    leave();
    throw;
  }
}

Access::~Access() { leave(); }

void Access::leave() {
  abi::Context* popped = nullptr;
  clean_up([&] { driver().pop_context(&popped); });
}

}  // namespace rabbet::cuda
