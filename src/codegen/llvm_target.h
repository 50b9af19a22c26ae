#pragma once

#include <string>

namespace llvm {
class Target;
}

namespace rabbet::codegen {

// LLVM's target for `triple`. The first call initialises LLVM.
const llvm::Target& llvm_target(const std::string& triple);

}  // namespace rabbet::codegen
