#pragma once

#include "codegen/codegen.h"
#include "codegen/unit.h"

namespace llvm {
class Module;
}

namespace rabbet::codegen {

// Defines the functions of `unit` in `module`, in a form that is ready for instruction selection.
void translate(const kernel::Program& program, const Unit& unit, const Machine& machine, const Options& options,
               llvm::Module& module);

}  // namespace rabbet::codegen
