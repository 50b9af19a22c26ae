#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "codegen/codegen.h"

namespace rabbet::codegen {
namespace {

using Features = llvm::StringMap<bool>;

bool is_held_to_avx2() {
  const char* variable = std::getenv("RABBET_ISA");
  const std::string_view setting = variable ? variable : "";
  if (setting.empty() || setting == "native") return false;
  if (setting != "avx2") throw invalid({}, "RABBET_ISA must be 'native' or 'avx2', got '{}'", setting);
  return true;
}

void describe_x86(Machine& machine, Features& features) {
  const bool has_avx512 = !is_held_to_avx2() && features.lookup("avx512f") && features.lookup("avx512vl") &&
                          features.lookup("avx512bw") && features.lookup("avx512dq");
  for (auto& feature : features) {
    const llvm::StringRef name = feature.getKey();
    if (!has_avx512 && (name.starts_with("avx512") || name.starts_with("avx10") || name == "evex512")) {
      feature.setValue(false);
    }
  }
  const bool has_avx2 = features.lookup("avx2");
  // A processor newer than LLVM is tuned for as a typical one of its kind.
  if (machine.cpu == "generic") machine.cpu = has_avx512 ? "x86-64-v4" : has_avx2 ? "x86-64-v3" : "x86-64";
  machine.target.vector_bytes = has_avx512 ? 64 : has_avx2 ? 32 : 16;
  machine.target.vector_registers = has_avx512 ? 32 : 16;
  machine.target.has_cheap_masks = has_avx512;
}

void describe_caches([[maybe_unused]] plan::Target& target) {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  if (const int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) target.l1_bytes = bytes;
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.l2_bytes = bytes;
#endif
}

// What is absent comes last, since turning a feature on also turns on those that it implies.
std::string spell(const Features& features) {
  std::vector<std::string> flags;
  for (const auto& feature : features) flags.push_back((feature.getValue() ? "+" : "-") + feature.getKey().str());
  std::sort(flags.begin(), flags.end());
  return join(flags);
}

Machine describe_host() {
  Machine machine = {.triple = llvm::sys::getProcessTriple(), .cpu = llvm::sys::getHostCPUName().str()};
  Features features = llvm::sys::getHostCPUFeatures();
  if (llvm::Triple(machine.triple).isX86()) {
    describe_x86(machine, features);
  } else {
    machine.target.vector_bytes = 16;
    machine.target.vector_registers = 32;
  }
  machine.features = spell(features);
  describe_caches(machine.target);
  return machine;
}

}  // namespace

const Machine& host_machine() {
  static const Machine& machine = *new Machine(describe_host());
  return machine;
}

}  // namespace rabbet::codegen
