#include "codegen/machine.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "base/system.h"
#include "codegen/llvm_target.h"
#include "support/standalone/features.h"

namespace rabbet::codegen {
namespace {

using enum plan::DotInstruction;
using Features = llvm::StringMap<bool>;

bool is_held_to_avx2() {
  const char* variable = std::getenv("RABBET_ISA");
  const std::string_view setting = variable ? variable : "";
  if (setting.empty() || setting == "native") return false;
  if (setting != "avx2") throw invalid({}, "RABBET_ISA must be 'native' or 'avx2', got '{}'", setting);
  return true;
}

// AMD's Zen handles subnormals in hardware. A name such as x86-64-v3 may stand for any vendor's processor.
bool has_slow_subnormals(const Machine& machine) { return !machine.cpu.starts_with("znver"); }

void describe_x86(Machine& machine, Features& features, bool may_use_avx512) {
  const bool has_avx512 = may_use_avx512 && features.lookup("avx512f") && features.lookup("avx512vl") &&
                          features.lookup("avx512bw") && features.lookup("avx512dq");
  for (auto& feature : features) {
    const llvm::StringRef name = feature.getKey();
    if (!has_avx512 &&
        (name.starts_with("avx512") || name.starts_with("amx") || name.starts_with("avx10") || name == "evex512")) {
      feature.setValue(false);
    }
  }
  const bool has_avx2 = features.lookup("avx2");
  // A processor newer than LLVM is tuned for as a typical one of its kind.
  if (machine.cpu == "generic") machine.cpu = has_avx512 ? "x86-64-v4" : has_avx2 ? "x86-64-v3" : "x86-64";
  machine.target.vector_bytes = has_avx512 ? 64 : has_avx2 ? 32 : 16;
  machine.target.vector_registers = has_avx512 ? 32 : 16;
  machine.target.has_cheap_masks = has_avx512;
  machine.target.costs = has_avx512 ? plan::kAvx512Costs : plan::kAvx2Costs;
  plan::DotInstructions& units = machine.target.dot_instructions;
  units.set(PairsOfS16, true);
  units.set(QuadsOfS8ByU8, features.lookup(has_avx512 ? "avx512vnni" : "avxvnni"));
  // Only on AMD's processors does vdpbf16ps issue as fast as a multiply-add, and so do twice the work. On Intel's it
  // does half.
  units.set(PairsOfBf16, features.lookup("avx512bf16") && features.lookup("sse4a"));
  units.set(TilesOfS8, features.lookup("amx-int8"));
  units.set(TilesOfBf16, features.lookup("amx-bf16"));
  machine.target.has_slow_subnormals = has_slow_subnormals(machine);
}

void describe_caches([[maybe_unused]] plan::Target& target) {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  if (const int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) target.l1_bytes = bytes;
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.l2_bytes = bytes;
#endif
}

// LLVM's feature string. Absent features come last, since turning a feature on also turns on those that it implies.
std::string spell(const Features& features) {
  std::vector<std::string> flags;
  for (const auto& feature : features) flags.push_back((feature.getValue() ? "+" : "-") + feature.getKey().str());
  std::sort(flags.begin(), flags.end());
  return join(flags);
}

Machine describe(std::string triple, std::string cpu, Features features, bool may_use_avx512) {
  Machine machine = {.triple = std::move(triple), .cpu = std::move(cpu)};
  if (machine.is_x86()) {
    describe_x86(machine, features, may_use_avx512);
  } else {
    machine.target.vector_bytes = 16;
    machine.target.vector_registers = 32;
    machine.target.costs = plan::kNeonCosts;
    machine.target.dot_instructions.set(QuadsOfS8, features.lookup("dotprod"));
    machine.target.dot_instructions.set(MatricesOfS8, features.lookup("i8mm"));
    machine.target.dot_instructions.set(MatricesOfBf16, features.lookup("bf16"));
  }
  machine.features = spell(features);
  return machine;
}

Machine describe_host() {
  Machine machine = describe(llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str(),
                             llvm::sys::getHostCPUFeatures(), !is_held_to_avx2());
  describe_caches(machine.target);
  if (const char* settings = std::getenv("RABBET_COSTS"))
    machine.target.costs = plan::with_settings(machine.target.costs, settings);
  if (!machine.is_x86()) return as_allowed_by(machine, hardware_capabilities().first, hardware_capabilities().second);
  return machine.has("amx-tile") && !support::request_tiles() ? without_tiles(machine) : machine;
}

std::unique_ptr<llvm::MCSubtargetInfo> subtarget_of(const Machine& machine) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      llvm_target(machine.triple).createMCSubtargetInfo(machine.triple, machine.cpu, machine.features));
}

llvm::Triple triple_named(const std::string& target) {
  const llvm::Triple given(llvm::Triple::normalize(target));
  const bool is_known = given.getArch() == llvm::Triple::x86_64 || given.getArch() == llvm::Triple::aarch64;
  if (!is_known || (!given.isOSLinux() && target.find('-') != std::string::npos)) {
    throw invalid({}, "the target must be x86_64-linux-gnu, aarch64-linux-gnu, c or wasm32, but is \"{}\"", target);
  }
  return llvm::Triple(llvm::Triple::getArchTypeName(given.getArch()).str() + "-unknown-linux-gnu");
}

}  // namespace

// Turning a feature off also turns off those that imply it.
Machine as_allowed_by(Machine machine, uint64_t hwcap, uint64_t hwcap2) {
  constexpr uint64_t kSve = 1 << 22, kSve2 = 1 << 1, kSme = 1 << 23;
  for (const auto& [name, allowed] :
       {std::pair("sve", hwcap & kSve), {"sve2", hwcap2 & kSve2}, {"sme", hwcap2 & kSme}}) {
    if (allowed == 0) machine.features += text("{}-{}", machine.features.empty() ? "" : ",", name);
  }
  // LLVM finds a feature of the host's only if it knows its name in /proc/cpuinfo.
  constexpr uint64_t kDotProduct = 1 << 20, kI8mm = 1 << 13, kBf16 = 1 << 14;
  for (const auto& [name, instruction, allowed] : {std::tuple("dotprod", QuadsOfS8, hwcap & kDotProduct),
                                                   {"i8mm", MatricesOfS8, hwcap2 & kI8mm},
                                                   {"bf16", MatricesOfBf16, hwcap2 & kBf16}}) {
    machine.target.dot_instructions.set(instruction, allowed != 0);
    if (allowed != 0) machine.features += text("{}+{}", machine.features.empty() ? "" : ",", name);
  }
  return machine;
}

Machine without_tiles(Machine machine) {
  machine.features += ",-amx-tile";
  for (const plan::DotInstruction instruction : {TilesOfS8, TilesOfBf16})
    machine.target.dot_instructions.set(instruction, false);
  return machine;
}

Machine planning_for(Machine machine, const plan::Target& target) {
  machine.target = target;
  if (target.dot_instructions.has(TilesOfS8) || target.dot_instructions.has(TilesOfBf16))
    machine.features += ",+amx-int8,+amx-bf16";
  return machine;
}

const Machine& host_machine() {
  static const Machine& machine = *new Machine(describe_host());
  return machine;
}

Machine machine_named(const std::string& target, const std::string& cpu) {
  const llvm::Triple host(host_machine().triple), triple = target.empty() ? host : triple_named(target);
  if (cpu == "native" || (cpu.empty() && target.empty())) {
    if (triple.getArch() != host.getArch()) throw invalid({}, "the CPU of {} cannot be \"native\" here", target);
    return host_machine();
  }
  Machine machine = {.triple = triple.str()};
  const std::string chosen = !cpu.empty() ? cpu : triple.isX86() ? "x86-64-v3" : "generic";
  const auto unknown = [&] {
    return invalid({}, "LLVM knows no {} CPU named \"{}\"", triple.getArchName().str(), cpu);
  };
  if (!subtarget_of(machine)->isCPUStringValid(chosen)) throw unknown();
  machine.cpu = chosen;
  Features features;
  for (const std::string& feature : features_of(machine)) features[feature] = true;
  if (triple.isX86() && !features.lookup("64bit")) throw unknown();
  return describe(machine.triple, machine.cpu, std::move(features), /*may_use_avx512=*/true);
}

std::vector<std::string> features_of(const Machine& machine) {
  const std::unique_ptr<llvm::MCSubtargetInfo> subtarget = subtarget_of(machine);
  std::vector<std::string> features;
  for (const llvm::SubtargetFeatureKV& feature : subtarget->getAllProcessorFeatures()) {
    if (subtarget->hasFeature(feature.Value)) features.emplace_back(feature.Key);
  }
  return features;
}

std::string to_string(const Machine& machine) {
  return text("{} {} {} {} {} {}", machine.triple, machine.cpu, machine.features, machine.target.l1_bytes,
              machine.target.l2_bytes, machine.target.costs);
}

}  // namespace rabbet::codegen
