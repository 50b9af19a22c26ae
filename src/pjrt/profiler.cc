#include "pjrt/profiler.h"

#include "pjrt/objects.h"
#include "pjrt/xspace.h"

namespace rabbet::pjrt {
namespace {

struct Profiler {
  client::Profile profile;
  std::string xspace;
};

// XLA leaves the sizes of these structs uninitialised, so they are not read.

struct Create {
  size_t size;
  Text options;
  Profiler* profiler;
};

struct Use {
  size_t size;
  Profiler* profiler;
};

struct Collect {
  size_t size;
  Profiler* profiler;
  char* bytes;  // If null, collect() points it at the profiler's own buffer.
  size_t count;
};

void collect(Collect& call) {
  call.profiler->profile.stop();
  std::string& xspace = call.profiler->xspace;
  if (xspace.empty()) xspace = write_xspace(call.profiler->profile);
  if (call.bytes != nullptr) xspace.copy(call.bytes, xspace.size());
  if (call.bytes == nullptr) call.bytes = xspace.data();
  call.count = xspace.size();
}

template <typename Arguments, auto kWork>
Failure* guarded(void* arguments) {
  try {
    kWork(*static_cast<Arguments*>(arguments));
    return nullptr;
  } catch (...) {
    return new Failure{.error = current_error()};
  }
}

struct ProfilerApi {
  size_t size = sizeof(ProfilerApi);
  void* unused = nullptr;
  Function destroy_error = guarded<Call<Failure>, [](auto& call) { delete call.self; }>;
  Function error_message =
      guarded<Query<Failure, Text>, [](auto& call) { call.answer = std::string_view(call.self->error.what()); }>;
  Function error_code =
      guarded<Query<Failure, int32_t>, [](auto& call) { call.answer = static_cast<int>(call.self->error.code()); }>;
  Function create = guarded<Create, [](auto& call) { call.profiler = new Profiler; }>;
  Function destroy = guarded<Use, [](auto& call) { delete call.profiler; }>;
  Function start = guarded<Use, [](auto& call) { call.profiler->profile.start(); }>;
  Function stop = guarded<Use, [](auto& call) { call.profiler->profile.stop(); }>;
  Function collect_data = guarded<Collect, collect>;
};

struct ProfilerExtension {
  size_t size = sizeof(ProfilerExtension);
  ExtensionKind kind = ExtensionKind::Profiler;
  const void* next = nullptr;
  const ProfilerApi* api;
  int64_t unused = 0;
};

}  // namespace

const void* profiler_extension() {
  static const ProfilerApi kApi;
  static const ProfilerExtension kExtension = {.api = &kApi};
  return &kExtension;
}

}  // namespace rabbet::pjrt
