#pragma once

#include <memory>
#include <optional>

#include "plan/target.h"
#include "runtime/backend.h"

// The CPU back end. It prepares an optimised graph (prepare.h, routines.h), plans its loop nests, lowers them to kernel
// IR, and compiles that into an Image (image.h) that executable.h loads and runs. The JIT is tiered (tiers.h,
// upgrade.h), and export/ compiles ahead of time.

namespace rabbet::cpu {

// Tests give a `target` to plan for. The code is still for this processor: LLVM splits vectors that are too wide.
std::unique_ptr<runtime::Backend> make_backend(std::optional<plan::Target> target = {});

}  // namespace rabbet::cpu
