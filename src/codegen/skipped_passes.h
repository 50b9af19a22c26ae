#pragma once

#include <string_view>

namespace rabbet::codegen {

// Whether a pass of LLVM's code generator is not worth running on kernel IR. A pass with an unknown name is run.
bool is_skipped_pass(std::string_view name);

}  // namespace rabbet::codegen
