#include "codegen/codegen.h"

#include <algorithm>
#include <numeric>

#include "base/cancellation.h"
#include "base/thread_pool.h"
#include "base/trace.h"
#include "codegen/baseline/baseline.h"
#include "codegen/pipeline.h"
#include "codegen/unit.h"

namespace rabbet::codegen {
namespace {

std::string print(const kernel::Program& program, const Machine& machine, const Options& options, Output output) {
  std::string listing;
  for (const Unit& unit : divide(program, 1)) listing += generate(program, unit, machine, options, output);
  return listing;
}

}  // namespace

std::vector<std::string> compile(const kernel::Program& program, const Machine& machine, const Options& options) {
  ThreadPool& pool = ThreadPool::shared();
  // A unit of this many instructions takes some tens of milliseconds to compile.
  constexpr int64_t kSizeBetweenPolls = 3000;
  int64_t size = 0;
  for (const auto& function : program.functions) size += options.cancelled != nullptr ? size_of(*function) : 0;
  const bool has_baseline =
      std::ranges::any_of(program.functions, &kernel::Function::is_provisional) && baseline::serves(machine);
  const std::vector<Unit> units = divide(program, std::max(pool.threads(), static_cast<int>(size / kSizeBetweenPolls)),
                                         has_baseline ? &machine : nullptr);
  std::vector<std::string> objects(units.size());
  pool.for_each(units.size(), [&](size_t i) {
    throw_if_cancelled(options.cancelled);
    const Effort effort = units[i].effort;
    const Span span("compile", effort == Effort::Baseline ? "baseline"
                               : effort == Effort::Quick  ? "LLVM, quickly"
                                                          : "LLVM");
    objects[i] = effort == Effort::Baseline ? baseline::compile(program, units[i].functions, machine)
                                            : generate(program, units[i], machine, options, Output::Object);
  });
  return objects;
}

std::string compile_ptx(const kernel::Program& program, const plan::Card& card, const Options& options) {
  const Span span("compile", "LLVM");
  // A kernel with more pointers than this as parameters needs PTX 8.1, which a driver for CUDA 12.0 cannot read.
  constexpr size_t kMostPointers = 512;
  const bool has_long_list = std::ranges::any_of(
      program.functions, [](const auto& function) { return function->blocks[0].parameters.size() > kMostPointers; });
  const Machine machine = {"nvptx64-nvidia-cuda", card.capability >= 90 ? "sm_90" : "sm_80",
                           has_long_list ? "+ptx81" : "+ptx80", plan::target_of(card)};
  Unit whole = {.functions = std::vector<int>(program.functions.size())};
  std::iota(whole.functions.begin(), whole.functions.end(), 0);
  return generate(program, whole, machine, options, Output::Assembly);
}

std::string print_llvm_ir(const kernel::Program& program, const Machine& machine, const Options& options) {
  return print(program, machine, options, Output::LlvmIr);
}

std::string print_final_llvm_ir(const kernel::Program& program, const Machine& machine, const Options& options) {
  return print(program, machine, options, Output::FinalLlvmIr);
}

std::string print_assembly(const kernel::Program& program, const Machine& machine, const Options& options) {
  return print(program, machine, options, Output::Assembly);
}

}  // namespace rabbet::codegen
