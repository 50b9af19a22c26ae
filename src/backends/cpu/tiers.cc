#include "backends/cpu/tiers.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "codegen/baseline/baseline.h"
#include "codegen/unit.h"
#include "kernel/bytecode/bytecode.h"

namespace rabbet::cpu {
namespace {

// These are rough fits to benchmarks/workloads.py and eager.py on a Zen 5. Times are in cycles.
constexpr double kCyclesPerSecond = 4e9;
struct Generator {
  double start, per_instruction;
  // Its code's run time relative to LLVM's optimised code. A microkernel needs its sums in registers, and little else.
  double slowdown, microkernel_slowdown;
};
constexpr Generator kLlvm = {4e6, 150'000, 1, 1}, kLlvmQuickly = {3e6, 85'000, 2.5, 7};
constexpr Generator kBaseline = {2e5, 1200, 1.5, 1.1}, kBytecode = {0, 400, 60, 240};
// The Full tier recompiles everything, so starting on a lower tier must save at least this fraction of the first run.
constexpr double kLeastSaving = 0.15;
// A function is never left while it runs. So one with an open-ended loop starts on the Quick tier only if it does at
// most this fraction of the work itself, and leaves the rest to its callees.
constexpr double kMostStuckShare = 0.02;
// A resumable loop runs on slow code only until better code is ready, so it loses less time than LLVM takes over it.
// Its length is unknown, and this much of that time is taken as the loss.
constexpr double kResumableLoss = 0.5;

// The size of each function, including the math functions that it calls, which are compiled on the same tier.
std::vector<double> sizes_of(const kernel::Program& program) {
  std::vector<double> sizes;
  for (const auto& function : program.functions) {
    auto size = static_cast<double>(codegen::size_of(*function));
    const std::vector<int> calls = callees_of(*function);
    for (const int callee : std::set(calls.begin(), calls.end()))
      size += program.functions[callee]->cycles ? 0 : sizes[callee];
    sizes.push_back(size);
  }
  return sizes;
}

double cycles_to_compile(const kernel::Program& program) {
  double cycles = kLlvm.start;
  for (const auto& function : program.functions)
    cycles +=
        static_cast<double>(codegen::size_of(*function)) * (function->cold ? kLlvmQuickly : kLlvm).per_instruction;
  return cycles;
}

}  // namespace

Tier choose_first_tier(kernel::Program& program, const codegen::Machine& machine, runtime::Tiering tiering) {
  using runtime::Tiering;
  if (tiering == Tiering::None) return Tier::Full;
  if (tiering == Tiering::Bytecode && kernel::Bytecode::can_run(program)) return Tier::Bytecode;

  double work = 0;
  for (const auto& function : program.functions) work += function->cycles.value_or(0);
  const std::vector<double> sizes = sizes_of(program);
  const std::vector<bool> suit_baseline =
      codegen::baseline::serves(machine) ? codegen::suit_baseline(program, machine) : std::vector<bool>(sizes.size());
  // The cycles to the first result, beyond those of a steady run.
  double on_full = kLlvm.start, on_quick = 0, on_bytecode = 0, start = 0;
  std::vector<kernel::Function*> provisional;
  for (size_t i = 0; i < sizes.size(); ++i) {
    kernel::Function& function = *program.functions[i];
    if (!function.cycles) continue;
    const auto cost_of = [&](const Generator& generator) {
      const double loss = (function.is_microkernel ? generator.microkernel_slowdown : generator.slowdown) - 1;
      const double most = function.is_resumable ? kResumableLoss * sizes[i] * kLlvm.per_instruction : HUGE_VAL;
      return sizes[i] * generator.per_instruction + std::min(*function.cycles * loss, most);
    };
    const Generator &full = function.cold ? kLlvmQuickly : kLlvm, &quick = suit_baseline[i] ? kBaseline : kLlvmQuickly;
    const bool may_stick = function.is_open_ended && *function.cycles > kMostStuckShare * work;
    const bool is_quick = tiering != Tiering::ByEstimate || (cost_of(quick) < cost_of(full) && !may_stick);
    if (is_quick) provisional.push_back(&function);
    on_full += cost_of(full);
    on_quick += cost_of(is_quick ? quick : full);
    start = std::max(start, (is_quick ? quick : full).start);
    on_bytecode += function.is_open_ended ? HUGE_VAL : cost_of(kBytecode);
  }
  if (tiering == Tiering::ByEstimate) {
    if (on_bytecode < start + on_quick && kernel::Bytecode::can_run(program)) return Tier::Bytecode;
    if (start + on_quick > (1 - kLeastSaving) * on_full) return Tier::Full;
  }
  for (kernel::Function* function : provisional) function->is_provisional = true;
  return Tier::Quick;
}

double seconds_to_compile(const kernel::Program& program) { return cycles_to_compile(program) / kCyclesPerSecond; }

}  // namespace rabbet::cpu
