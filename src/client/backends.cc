#include "client/backends.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "backends/cpu/backend.h"
#include "backends/cuda/backend.h"
#include "backends/interpreter/backend.h"

namespace rabbet::client {
namespace {

struct Registry {
  static Registry& shared() {
    static auto* const registry = new Registry;
    return *registry;
  }

  const Backends built_in = {cpu::make_backend(), cuda::make_backend(), interpreter::make_backend()};
  std::mutex mutex;
  std::map<std::string, BackendPtr> registered;
};

BackendPtr backend_named(std::string_view name) {
  Registry& registry = Registry::shared();
  const std::lock_guard lock(registry.mutex);
  Backends all = registry.built_in;
  for (const auto& entry : registry.registered) all.push_back(entry.second);
  std::vector<std::string_view> names;
  for (const BackendPtr& backend : all) {
    if (names.emplace_back(backend->name()) == name) return backend;
  }
  throw invalid({}, "no back end is named \"{}\"; there are {}", name, join(names, ", "));
}

std::string_view trimmed(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
  return name.substr(0, name.find_last_not_of(' ') + 1);
}

}  // namespace

Backends backends_named(std::string_view names) {
  Backends backends;
  for (const std::string_view name : split(names, ',')) backends.push_back(backend_named(trimmed(name)));
  return backends;
}

void register_backend(BackendPtr backend) {
  Registry& registry = Registry::shared();
  const std::string name(backend->name());
  if (name.empty() || name.find_first_of(", ") != std::string::npos) {
    throw invalid({}, "a back end needs a name without commas or spaces, not \"{}\"", name);
  }
  if (std::ranges::any_of(registry.built_in, [&](const BackendPtr& other) { return other->name() == name; })) {
    throw Error(ErrorCode::AlreadyExists, text("the back end {} is built in", name));
  }
  // The replaced back end ends up in `backend`, so it is destroyed after the lock is released.
  const std::lock_guard lock(registry.mutex);
  registry.registered[name].swap(backend);
}

void fail_over(std::span<const BackendPtr> backends, std::string_view module_name,
               FunctionRef<void(const BackendPtr&)> attempt) {
  std::vector<Error> refusals;
  std::vector<std::string> reasons;
  for (const BackendPtr& backend : backends) {
    try {
      attempt(backend);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unimplemented) throw;
      if (refusals.empty() || error.message() != refusals.back().message()) refusals.push_back(error);
      reasons.push_back(text("{} cannot compile it ({})", backend->name(), error.what()));
      continue;
    }
    if (!reasons.empty()) warn(text("{} moves to {}, as {}", module_name, backend->name(), join(reasons, " and ")));
    return;
  }
  std::string message = refusals.front().message();
  for (const Error& later : std::span(refusals).subspan(1)) message += text("; and {}", later.what());
  throw Error(ErrorCode::Unimplemented, message, refusals.front().location());
}

}  // namespace rabbet::client
