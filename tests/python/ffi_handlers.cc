// Handlers written against jaxlib's own headers, as a user would write them. test_ffi.py builds this file.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

namespace {

using Floats = ffi::Buffer<ffi::F32>;
using FloatResult = ffi::ResultBuffer<ffi::F32>;

ffi::Error evaluate_polynomial(Floats x, FloatResult y, ffi::Span<const float> coefficients, std::string_view name,
                               int32_t most) {
  if (x.element_count() > static_cast<size_t>(most)) return ffi::Error::InvalidArgument(std::string(name) + " is full");
  std::transform(x.typed_data(), x.typed_data() + x.element_count(), y->typed_data(), [&](float value) {
    float sum = 0;
    for (const float coefficient : coefficients) sum = sum * value + coefficient;
    return sum;
  });
  return ffi::Error::Success();
}

// The result is aliased to the operand.
ffi::Error add_place_in_memory(Floats x, FloatResult y) {
  if (x.typed_data() != y->typed_data()) return ffi::Error::Internal("the result is not in place");
  for (size_t i = 0; i < y->element_count(); ++i) y->typed_data()[i] += static_cast<float>(i);
  return ffi::Error::Success();
}

ffi::Future negate_on_another_thread(ffi::ThreadPool pool, Floats x, FloatResult y) {
  ffi::Promise promise;
  ffi::Future future(promise);
  pool.Schedule([promise, from = x.typed_data(), to = y->typed_data(), count = x.element_count()]() mutable {
    std::transform(from, from + count, to, std::negate());
    promise.SetAvailable();
  });
  return future;
}

// As a handler does that was built with the headers of a later version.
ffi::Error call_beyond_the_table(ffi::Context context, FloatResult /*y*/) {
  const XLA_FFI_Api* const api = context.api();
  using Function = XLA_FFI_Error* (*)(void* arguments);
  const Function next = *reinterpret_cast<const Function*>(reinterpret_cast<const char*>(api) + api->struct_size);
  XLA_FFI_Error* const error = next(nullptr);
  const std::string message = ffi::internal::GetErrorMessage(api, error);
  ffi::internal::DestroyError(api, error);
  return ffi::Error::Internal(message);
}

// What the table says of itself, and then what the functions that versions 0.4 to 0.6 added answer.
ffi::Error inspect_table(ffi::Context given, FloatResult y) {
  const XLA_FFI_Api* const api = given.api();
  float* const out = y->typed_data();
  std::fill_n(out, y->element_count(), 1);
  out[0] = api->struct_size >= XLA_FFI_Api_STRUCT_SIZE && api->api_version.minor_version >= XLA_FFI_API_MINOR;
#if XLA_FFI_API_MINOR >= 6
  XLA_FFI_InvokeContext* const context = given.ctx();
  XLA_FFI_InvokeContext_FindExtension_Args find = {sizeof find, nullptr, context, 7, nullptr};
  out[1] = api->XLA_FFI_InvokeContext_FindExtension(&find) == nullptr && find.extension == nullptr;
  XLA_FFI_CustomOptions_Get_Args options = {sizeof options, nullptr, context};
  out[2] = api->XLA_FFI_CustomOptions_Get(&options) == nullptr && options.attrs->size == 0;
  XLA_FFI_LogicalDeviceInfo_Get_Args device = {sizeof device, nullptr, context, -1, -1};
  out[3] = api->XLA_FFI_LogicalDeviceInfo_Get(&device) == nullptr && device.replica_id == 0 &&
           device.partition_id == 0 && device.replica_count == 1 && device.partition_count == 1;
  XLA_FFI_Stream_Get_Args stream = {sizeof stream, nullptr, context};
  XLA_FFI_Error* const error = api->XLA_FFI_Stream_Get(&stream);
  out[4] = ffi::internal::GetErrorDetails(api, error).errc == XLA_FFI_Error_Code_UNIMPLEMENTED;
  ffi::internal::DestroyError(api, error);
#endif
  return ffi::Error::Success();
}

struct Counter {
  static inline ffi::TypeId id = {};
  static inline std::atomic<int> alive = 0;

  explicit Counter(float start) : next(start) { ++alive; }
  ~Counter() { --alive; }

  float next;
};

ffi::ErrorOr<std::unique_ptr<Counter>> make_counter(float start) { return std::make_unique<Counter>(start); }

ffi::Error advance_counter(Counter* counter, FloatResult y) {
  *y->typed_data() = counter->next++;
  return ffi::Error::Success();
}

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(polynomial, evaluate_polynomial,
                              ffi::Ffi::Bind()
                                  .Arg<Floats>()
                                  .Ret<Floats>()
                                  .Attr<ffi::Span<const float>>("coefficients")
                                  .Attr<std::string_view>("name")
                                  .Attr<int32_t>("most"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(add_place, add_place_in_memory, ffi::Ffi::Bind().Arg<Floats>().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(negate, negate_on_another_thread,
                              ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Arg<Floats>().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(beyond, call_beyond_the_table, ffi::Ffi::Bind().Ctx().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(inspect, inspect_table, ffi::Ffi::Bind().Ctx().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(start_count, make_counter, ffi::Ffi::BindInstantiate().Attr<float>("start"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(count, advance_counter, ffi::Ffi::Bind().Ctx<ffi::State<Counter>>().Ret<Floats>());

extern "C" {
ffi::TypeId* counter_type_id() { return &Counter::id; }
const ffi::TypeInfo* counter_type_info() {
  static const ffi::TypeInfo kInfo = ffi::MakeTypeInfo<Counter>();
  return &kInfo;
}
int counters_alive() { return Counter::alive; }
}
