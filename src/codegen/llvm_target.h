#pragma once

#include <string>

namespace llvm {
class Target;
}

namespace rabbet::codegen {

// It sets LLVM up when it is first called.
const llvm::Target& llvm_target(const std::string& triple);

}  // namespace rabbet::codegen
