#include "backends/cuda/driver/library.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

namespace rabbet::cuda {

Library::Library(const char* file, std::string_view description) : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw unimplemented({}, "{} is not installed: {}", description, dlerror());
}

void* Library::find(const char* symbol) const { return dlsym(handle_, symbol); }

bool is_strict() { return switch_named("RABBET_CUDA_STRICT", false); }

bool switch_named(const char* variable, bool if_unset) {
  const char* found = std::getenv(variable);
  const std::string_view value = found != nullptr ? found : "";
  if (!value.empty() && value != "0" && value != "1")
    throw invalid({}, "{} is \"{}\", but must be 0 or 1", variable, value);
  return value.empty() ? if_unset : value == "1";
}

void clean_up(FunctionRef<void()> action) noexcept {
  static std::atomic<bool> has_warned = false;
  try {
    action();
  } catch (...) {
    const Error error = current_error();
    // When the process exits, the driver may go first.
    if (error.code() != ErrorCode::Cancelled && !has_warned.exchange(true)) warn(error.message());
  }
}

}  // namespace rabbet::cuda
