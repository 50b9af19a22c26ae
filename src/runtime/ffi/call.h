#pragma once

#include <array>
#include <string>

#include "runtime/ffi/abi.h"

namespace rabbet::runtime::ffi {

// A target's handler for each stage. Only that of Execute is required.
using Handlers = std::array<Handler, kStageCount>;

// Makes bind_custom_call send calls of `target` to `handlers`.
void register_handlers(const std::string& target, const Handlers& handlers);

}  // namespace rabbet::runtime::ffi
