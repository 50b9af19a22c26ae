#pragma once

#include <string>

#include "codegen/codegen.h"
#include "codegen/unit.h"

namespace rabbet::codegen {

enum class Output : uint8_t { Object, Assembly, LlvmIr, FinalLlvmIr };

// Runs LLVM on one unit. Any thread may call it. Only LlvmIr runs LLVM's verifier.
std::string generate(const kernel::Program& program, const Unit& unit, const Machine& machine, const Options& options,
                     Output output);

}  // namespace rabbet::codegen
