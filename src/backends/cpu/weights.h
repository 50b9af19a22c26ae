#pragma once

#include "ir/module.h"
#include "plan/plan.h"

// Packs weights once. A GEMM's right operand is weights if its pack depends on one array alone, and is about that
// array's size.

namespace rabbet::cpu {

// For an export: replaces the packs of constants with their results.
GraphPtr pack_constants(const GraphPtr& prepared);

// For the JIT: lists the packs of parameters and constants that run inside their GEMMs' tiles, and marks their nests.
void choose_kept_packs(const Module& module, plan::ProgramPlan& program);

}  // namespace rabbet::cpu
