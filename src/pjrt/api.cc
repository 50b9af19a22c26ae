#include <algorithm>
#include <array>

#include "base/export.h"
#include "formats/stablehlo_bytecode.h"
#include "pjrt/objects.h"
#include "pjrt/profiler.h"

namespace rabbet::pjrt {
namespace {

constexpr std::array<int64_t, 3> kShardyVersion = {0, 0, 1};

NamedValue version_attribute(std::string_view name, const std::array<int64_t, 3>& version) {
  return {.name = name, .kind = NamedValue::Kind::Integers, .integers = version.data(), .count = version.size()};
}

void add_plugin_functions(Api& api) {
  api[Slot::PluginInitialize] = serve([](Header&) {});
  // These attributes tell the caller which versions of StableHLO and Shardy to serialise programs in.
  api[Slot::PluginAttributes] = serve([](GetPluginAttributes& call) {
    static const std::array kAttributes = {version_attribute("stablehlo_current_version", formats::kStablehloVersion),
                                           version_attribute("sdy_current_version", kShardyVersion)};
    call.answer = kAttributes;
  });
}

void add_error_functions(Api& api) {
  api[Slot::ErrorDestroy] = serve([](Call<Failure>& call) { delete call.self; });
  api[Slot::ErrorMessage] =
      serve([](Query<Failure, Text>& call) { call.answer = std::string_view(call.self->error.what()); });
  api[Slot::ErrorGetCode] =
      serve([](Query<Failure, int32_t>& call) { call.answer = static_cast<int32_t>(call.self->error.code()); });
  api[Slot::ErrorForEachPayload] = serve([](Header&) {});
}

struct Plugin {
  Plugin() {
    // Callers do not check for null entries, so unimplemented slots return an error.
    std::fill_n(api.functions, kSlotCount, refuse);
    add_plugin_functions(api);
    add_error_functions(api);
    add_event_functions(api);
    add_client_functions(api);
    add_buffer_functions(api);
    add_raw_buffer_functions(api);
    add_executable_functions(api);
    api.header.extensions = &ffi;
    ffi.next = &layouts;
    layouts.next = &shardings;
    shardings.next = profiler_extension();
  }

  Api api;
  Extension<3> ffi = ffi_extension();
  Extension<7> layouts = layouts_extension();
  Extension<2> shardings = shardings_extension();
};

}  // namespace

Failure* refuse(void* /*arguments*/) {
  return new Failure{.error = unimplemented({}, "Rabbet does not implement this function of the PJRT API")};
}

}  // namespace rabbet::pjrt

// NOLINTNEXTLINE(readability-identifier-naming): PJRT fixes the name.
RABBET_EXPORT const void* GetPjrtApi() {
  static const rabbet::pjrt::Plugin kPlugin;
  return &kPlugin.api;
}
