#pragma once

#include "backends/cpu/export/library.h"
#include "runtime/backend.h"

namespace rabbet::cpu {

struct ExportTarget {
  plan::Target target;
  // Whether the vector routines of src/support can be called. If not, sorts, FFTs and solves are lowered to other ops.
  bool has_routines = true;
};

// Gives `library` its functions and its weights. A function with an open batch gets a main slice, which has enough rows
// to run at full speed, and a larger and a smaller one if they give each row the same bits (sum_order.h).
void plan_functions(Library& library, const runtime::Export& request, const runtime::CompileOptions& options,
                    const ExportTarget& target);

}  // namespace rabbet::cpu
