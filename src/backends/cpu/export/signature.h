#pragma once

#include <string>
#include <vector>

#include "ir/module.h"

namespace rabbet::cpu {

// A module's parameters and results as those of a C function. Tokens are left out, and so is a result that takes the
// memory of a donated parameter.
struct CSignature {
  explicit CSignature(const Module& module);

  std::vector<std::string> declarations;  // Such as "const float x[4][2]".
  std::vector<std::string> remarks;       // One for each declaration.
  // For each parameter and then each result, an expression for its address.
  std::vector<std::string> addresses;
};

// The letters and digits of `name`, with an underscore for each run of anything else between them.
std::string identifier_from(std::string_view name);

}  // namespace rabbet::cpu
