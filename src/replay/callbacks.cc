#include "replay/callbacks.h"

#include <mutex>

#include "runtime/custom_call.h"

namespace rabbet::replay {
namespace {

class MissingCallback final : public runtime::CustomCall {
 public:
  explicit MissingCallback(const Node& node) : location_(node.location) {}

  void run(void* const* /*buffers*/, const runtime::UserData* /*user_data*/) const override {
    throw Error(ErrorCode::FailedPrecondition,
                "the program has reached a host callback, whose Python function is not in the file", location_);
  }

 private:
  Location location_;
};

}  // namespace

void stand_in_for_host_callbacks() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (const char* kind : {"xla_ffi_python", "xla_ffi_partitioned_python", "xla_buffer_python", "xla_python"}) {
      for (const char* platform : {"cpu", "gpu"}) {
        runtime::register_custom_call(text("{}_{}_callback", kind, platform),
                                      [](const Node& node) { return std::make_unique<MissingCallback>(node); });
      }
    }
  });
}

}  // namespace rabbet::replay
