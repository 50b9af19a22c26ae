#pragma once

#include <vector>

#include "kernel/lower/lower.h"
#include "runtime/profile.h"

namespace rabbet::cpu {

// Chooses the steps of `plan` that are to be timed or sampled, and numbers them in `lowered`.
std::vector<runtime::Kernel> list_kernels(const plan::ProgramPlan& plan, kernel::Lowered& lowered,
                                          bool samples_brief_steps);

}  // namespace rabbet::cpu
