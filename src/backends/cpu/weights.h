#pragma once

#include "ir/module.h"
#include "plan/plan.h"

// Lets a GEMM's weights be packed once instead of on every run. The right operand counts as weights if its packed form
// depends on a single array, and is about that array's size.

namespace rabbet::cpu {

// The ops that make a packed operand, as a graph whose one parameter is `source`.
struct Packing {
  Value source;
  GraphPtr graph;
};

std::optional<Packing> packing_of(Value packed);

// For the JIT: finds the GEMMs that pack a read-only parameter or constant inside their tiles, lists those packs in
// `program.kept_packs`, and marks their nests.
void choose_kept_packs(const Module& module, plan::ProgramPlan& program);

}  // namespace rabbet::cpu
