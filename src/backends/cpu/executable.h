#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernel/lower/lower.h"
#include "runtime/backend.h"

namespace rabbet::cpu {

// Links `objects`, the machine code for `lowered`, into this process. It keeps nothing of its arguments but constants.
std::unique_ptr<runtime::Executable> load(const std::vector<std::string>& objects, const plan::ProgramPlan& plan,
                                          const kernel::Lowered& lowered, std::vector<runtime::Kernel> kernels,
                                          runtime::FloatMode floats);

}  // namespace rabbet::cpu
