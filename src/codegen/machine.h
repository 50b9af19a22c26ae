#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/target.h"

namespace rabbet::codegen {

struct Machine {
  std::string triple;
  std::string cpu;
  std::string features;
  plan::Target target;

  bool is_x86() const { return triple.starts_with("x86_64"); }
  bool has(const std::string& feature) const { return (features + ",").find("+" + feature + ",") != std::string::npos; }
};

// This processor. RABBET_ISA=avx2 holds an AVX-512 machine to 256-bit code without mask registers.
const Machine& host_machine();

// An AArch64 machine, limited to the features that the system allows, given the bits of AT_HWCAP and AT_HWCAP2. The
// name of a CPU implies all that its design has, but firmware, a hypervisor or the kernel may have turned SVE off.
Machine as_allowed_by(Machine machine, uint64_t hwcap, uint64_t hwcap2);

// An x86 machine without AMX, as when the system refuses a process the tile registers. GEMMs then use the next fastest
// multiply unit.
Machine without_tiles(Machine machine);

// `machine`, set up to compile the plans of another `target`. Instructions that it lacks are emulated, except AMX's,
// which then trap.
Machine planning_for(Machine machine, const plan::Target& target);

// `target` is an architecture or a triple, and defaults to this machine's. `cpu` is one of LLVM's names or "native",
// and defaults to "native" if there is no target, and otherwise to what most machines of that architecture have.
Machine machine_named(const std::string& target, const std::string& cpu);

// All the features that code for `machine` may use, as LLVM names them.
std::vector<std::string> features_of(const Machine& machine);

// Everything about the machine that affects generated code.
std::string to_string(const Machine& machine);

}  // namespace rabbet::codegen
