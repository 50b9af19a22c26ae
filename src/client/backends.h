#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/backend.h"

namespace rabbet::client {

using BackendPtr = std::shared_ptr<const runtime::Backend>;
// Back ends in the order in which to try them.
using Backends = std::vector<BackendPtr>;

inline constexpr std::string_view kDefaultBackends = "cpu,interpreter";

// Looks up a comma-separated list of names, such as kDefaultBackends. Throws InvalidArgument for an unknown name.
Backends backends_named(std::string_view names);

// Registers `backend` for the whole process, replacing any of the same name. Throws if a built-in one has that name.
void register_backend(BackendPtr backend);

// Calls `attempt` on each back end until one does not throw Unimplemented, and warns if that is not the first.
void fail_over(std::span<const BackendPtr> backends, std::string_view module_name,
               FunctionRef<void(const BackendPtr&)> attempt);

}  // namespace rabbet::client
