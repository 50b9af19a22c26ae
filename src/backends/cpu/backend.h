#pragma once

#include <memory>
#include <optional>

#include "plan/target.h"
#include "runtime/backend.h"

namespace rabbet::cpu {

// Tests give a `target` to plan for. The code is still for this processor: LLVM splits vectors that are too wide.
std::unique_ptr<runtime::Backend> make_backend(std::optional<plan::Target> target = {});

}  // namespace rabbet::cpu
