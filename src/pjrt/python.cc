// The C functions that the Python package calls: see python/rabbet/_library.py.

#include "base/export.h"
#include "base/messages.h"
#include "pjrt/callback_relay.h"
#include "pjrt/objects.h"
#include "runtime/ffi/call.h"
#include "runtime/ffi/host.h"

namespace rabbet::pjrt {
namespace {

// The result that a Python function returns through rabbet_reply. It defaults to failure, because ctypes swallows
// exceptions.
struct Reply {
  bool succeeded = false;
  std::string bytes = "Python was interrupted";
};

// `signature` is like "f32[4,2] token[] -> f32[]", and `buffers` lists those arrays.
using CallPython = void (*)(Reply* reply, void* callable, const char* signature, void* const* buffers);

// jaxlib's own handler needs state that only XLA can set up.
class PythonCallback final : public runtime::CustomCall {
 public:
  PythonCallback(const Node& node, CallPython call)
      : call_(call),
        index_(index_of(node)),
        signature_(text("{} -> {}", join(types_of(node.operands), " "), join(node.types, " "))),
        location_(node.location) {}

  void run(void* const* buffers, const runtime::UserData* user_data) const override {
    const void* datum = user_data != nullptr ? user_data->find(kHostCallbacksTypeId) : nullptr;
    const auto* table = static_cast<const HostCallbacks*>(datum);
    if (table == nullptr || index_ >= table->count) throw invalid(location_, "Python callback {} is missing", index_);
    Reply reply;
    const auto call = [&] { call_(&reply, table->callables[index_], signature_.c_str(), buffers); };
    auto* relay = static_cast<CallbackRelay*>(user_data->find(CallbackRelay::kTypeId));
    relay != nullptr ? relay->send(call) : call();
    if (!reply.succeeded) throw Error(ErrorCode::Internal, "a Python callback failed:\n" + reply.bytes, location_);
  }

 private:
  static uint64_t index_of(const Node& node) {
    for (const ConfigEntry& entry : node.attrs<CustomCallAttrs>().config) {
      const auto* literal = std::get_if<Literal>(&entry.value);
      if (entry.name == "index" && literal != nullptr && literal->type().size() == 1) return literal->bits(0);
    }
    throw invalid(node.location, "custom_call: a Python callback needs the attribute \"index\"");
  }

  CallPython call_;
  uint64_t index_;
  std::string signature_;
  Location location_;
};

}  // namespace

RABBET_EXPORT const char* rabbet_connect_python(CallPython call) {
  return message_from([&] {
    for (const char* target : {"xla_ffi_python_cpu_callback", "xla_ffi_partitioned_python_cpu_callback"}) {
      runtime::register_custom_call(target,
                                    [call](const Node& node) { return std::make_unique<PythonCallback>(node, call); });
    }
  });
}

RABBET_EXPORT const char* rabbet_reply(Reply* reply, bool succeeded, const char* bytes, size_t size) {
  return message_from([&] { *reply = {succeeded, std::string(bytes, size)}; });
}

RABBET_EXPORT const char* rabbet_register_handlers(const char* target, const runtime::ffi::Handlers* handlers) {
  return message_from([&] { runtime::ffi::register_handlers(target, *handlers); });
}

RABBET_EXPORT const char* rabbet_register_state_type(int64_t type_id, void (*deleter)(void*)) {
  return message_from([&] { runtime::ffi::register_state_type(type_id, deleter); });
}

RABBET_EXPORT void rabbet_stop() { stop_clients(); }

}  // namespace rabbet::pjrt
