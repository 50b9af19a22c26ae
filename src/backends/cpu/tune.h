#pragma once

#include "codegen/machine.h"
#include "plan/plan.h"
#include "runtime/backend.h"

namespace rabbet::cpu {

// The autotuner. It times other tilings for each large product and convolution, and puts the fastest in the plan. All
// of them sum in the same order, so no result changes. Returns false if some were skipped for lack of memory. Code for
// `machine` must be able to run on this processor.
bool tune(plan::ProgramPlan& program, const codegen::Machine& machine, const runtime::CompileOptions& options);

}  // namespace rabbet::cpu
