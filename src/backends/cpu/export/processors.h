#pragma once

#include <string_view>
#include <vector>

#include "codegen/machine.h"
#include "support/standalone/features.h"

namespace rabbet::cpu {

// What a processor must have to run code for some machine, beyond the base of its architecture.
struct Requirements {
  std::vector<std::string_view> names;
  support::Features bits;
};

Requirements requirements_of(const codegen::Machine& machine);
bool runs_here(const codegen::Machine& machine);

}  // namespace rabbet::cpu
