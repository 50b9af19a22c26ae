#pragma once

#include <array>
#include <string>

#include "runtime/ffi/abi.h"

namespace rabbet::runtime::ffi {

// By stage. Only Execute must have one.
using Handlers = std::array<Handler, kStageCount>;

// Has bind_custom_call send calls of `target` to these.
void register_handlers(const std::string& target, const Handlers& handlers);

}  // namespace rabbet::runtime::ffi
