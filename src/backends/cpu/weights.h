#pragma once

#include "ir/module.h"
#include "plan/plan.h"

// Packs weights once. A GEMM's right operand is weights if its pack depends on one array alone, and is about that
// array's size.

namespace rabbet::cpu {

// The ops that make a packed operand, as a graph whose one parameter is `source`.
struct Packing {
  Value source;
  GraphPtr graph;
};

std::optional<Packing> packing_of(Value packed);

// For the JIT: lists the packs of parameters and constants that run inside their GEMMs' tiles, and marks their nests.
void choose_kept_packs(const Module& module, plan::ProgramPlan& program);

}  // namespace rabbet::cpu
