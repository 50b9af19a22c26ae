#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

#include "backends/cuda/compile.h"
#include "base/text.h"

// NVIDIA's assembler, where it is installed.

namespace rabbet::cuda {

inline constexpr std::string_view kPtxas = R"(PATH="$PATH:${CUDA_HOME:-/usr/local/cuda}/bin" ptxas)";

inline bool has_ptxas() { return std::system(text("{} --version >/dev/null 2>&1", kPtxas).c_str()) == 0; }

// Says for which card ptxas refuses the module's kernels, or warns of them, if there is one. It prints its reasons.
inline std::string check_with_ptxas(const Module& optimized) {
  for (const int capability : {80, 90}) {
    const std::string ptx = compile(optimized, {.card = {capability}}, {}).ptx;
    FILE* input = popen(text("{} --warning-as-error -arch=sm_{} -o /dev/null -", kPtxas, capability).c_str(), "w");
    if (input == nullptr) return "ptxas does not start";
    std::fwrite(ptx.data(), 1, ptx.size(), input);
    if (pclose(input) != 0) return text("ptxas refuses the kernels for sm_{}", capability);
  }
  return {};
}

}  // namespace rabbet::cuda
