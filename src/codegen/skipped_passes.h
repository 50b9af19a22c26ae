#pragma once

#include <string_view>
#include <vector>

namespace rabbet::codegen {

// The names of the passes of LLVM's code generator that are not worth running on kernel IR.
std::vector<std::string_view> skipped_passes();

}  // namespace rabbet::codegen
