#pragma once

#include "codegen/machine.h"
#include "plan/plan.h"
#include "runtime/backend.h"

namespace rabbet::cpu {

// Times other register tiles for each large product and convolution, and puts the fastest in the plan. Each result
// takes its terms in the same order with any of them, so no bit changes. Returns false if some had to stay as they were
// for want of memory. `machine` must be able to run here.
bool tune(plan::ProgramPlan& program, const codegen::Machine& machine, const runtime::CompileOptions& options);

}  // namespace rabbet::cpu
