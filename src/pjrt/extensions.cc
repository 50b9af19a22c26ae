#include <strings.h>

#include "pjrt/executable.h"
#include "runtime/ffi/call.h"
#include "runtime/ffi/host.h"

namespace rabbet::pjrt {
namespace {

using LayoutHandle = const RowMajor*;

struct GetDefaultLayout {
  Header header;
  void* client_or_topology;
  int32_t element;
  List<int64_t> dims;
  LayoutHandle answer;
};

CountedList<LayoutHandle> layouts_of(const Ports& ports) { return {ports.layouts.size(), ports.layouts.data()}; }

struct RegisterType {
  struct Functions {
    void (*deleter)(void* object);
  };
  Header header;
  Text name;
  int64_t id;                  // 0 asks Rabbet to assign an id.
  const Functions* functions;  // Earlier versions have none.
};

// Unlike the other structs, it has no pointer to extensions.
struct RegisterHandler {
  size_t size;
  Text target;
  runtime::ffi::Handler handler;
  Text platform;
};

void register_type(RegisterType& call) {
  // The ids of XLA's types are positive.
  if (call.id == 0) call.id = static_cast<int64_t>(digest_of(view(call.name)).low >> 1) | 1;
  runtime::ffi::register_state_type(call.id, call.functions != nullptr ? call.functions->deleter : nullptr);
}

void register_handler(const RegisterHandler& call) {
  const std::string target(view(call.target)), platform(view(call.platform));
  if (strcasecmp(platform.c_str(), "host") != 0 && strcasecmp(platform.c_str(), "cpu") != 0)
    throw unimplemented({}, R"(Rabbet calls handlers on the host, but that of "{}" is for "{}")", target, platform);
  runtime::ffi::Handlers handlers = {};
  handlers.back() = call.handler;
  runtime::ffi::register_handlers(target, handlers);
}

}  // namespace

Extension<7> layouts_extension() {
  const Function destroy = serve([](Header&) {});
  const Function serialize = serve([](Query<const RowMajor, Lent<char>>& call) { call.answer = {call.self->text}; });
  const Function by_default =
      serve([](GetDefaultLayout& call) { call.answer = &row_major(static_cast<int64_t>(call.dims.count)); });
  const Function of_buffer =
      serve([](Query<Buffer, LayoutHandle>& call) { call.answer = &row_major(call.self->type->rank()); });
  const Function of_results =
      serve([](Query<Executable, CountedList<LayoutHandle>>& call) { call.answer = layouts_of(call.self->results); });
  const Function of_parameters = serve(
      [](Query<Executable, CountedList<LayoutHandle>>& call) { call.answer = layouts_of(call.self->parameters); });
  return {.kind = ExtensionKind::Layouts,
          .functions = {destroy, serialize, by_default, of_buffer, by_default, of_results, of_parameters}};
}

Extension<2> shardings_extension() {
  const Function of_parameters =
      serve([](Query<Executable, Strings>& call) { call.answer = call.self->parameters.shardings.lend(); });
  const Function of_results =
      serve([](Query<Executable, Strings>& call) { call.answer = call.self->results.shardings.lend(); });
  return {.kind = ExtensionKind::Shardings, .functions = {of_parameters, of_results}};
}

Extension<3> ffi_extension() {
  const Function add_user_data = serve([](Query<ExecuteContext, UserDatum>& call) {
    const auto [type_id, datum] = call.answer;
    // JAX frees an empty table of callbacks without waiting for the run.
    if (type_id == kHostCallbacksTypeId && static_cast<const HostCallbacks*>(datum)->count == 0) return;
    call.self->user_data.add(type_id, datum);
  });
  // JAX's types and handlers never come this way: the Python package registers them.
  const Function add_type = serve([](RegisterType& call) { register_type(call); });
  const Function add_handler = serve([](RegisterHandler& call) { register_handler(call); });
  return {.kind = ExtensionKind::Ffi, .functions = {add_type, add_user_data, add_handler}};
}

}  // namespace rabbet::pjrt
