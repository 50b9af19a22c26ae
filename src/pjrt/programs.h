#pragma once

#include <string>

#include "ir/module.h"
#include "pjrt/abi.h"

// Programs in the formats that PJRT names.

namespace rabbet::pjrt {

// Takes "mlir", as bytecode or as text, "hlo" and "hlo_with_config".
Module read_program(const Program& program);

// An HloModuleProtoWithConfig.
std::string hlo_with_config(Module module);

}  // namespace rabbet::pjrt
