#include "backends/cpu/backend.h"

#include "backends/cpu/executable.h"
#include "backends/cpu/prepare.h"
#include "backends/cpu/profile.h"
#include "backends/cpu/routines.h"
#include "base/thread_pool.h"
#include "codegen/codegen.h"
#include "passes/pipeline.h"

namespace rabbet::cpu {
namespace {

class Backend final : public runtime::Backend {
 public:
  std::string_view name() const override { return "cpu"; }

  Module optimize(const Module& module, const runtime::CompileOptions& options) const override {
    Module optimized = module;
    optimized.entry = passes::optimize(module.entry, {options.disabled_passes, options.after_pass});
    return optimized;
  }

  std::unique_ptr<runtime::Executable> generate(const Module& optimized,
                                                const runtime::CompileOptions& options) const override {
    const codegen::Machine& machine = codegen::host_machine();
    Module module = optimized;
    module.entry = call_routines(prepare(module.entry, machine.target), ThreadPool::shared().threads());
    const plan::ProgramPlan plan = plan::plan_program(module, machine.target);
    if (options.dump) options.dump("plan", [&] { return to_string(plan); });

    kernel::Lowered lowered;
    std::vector<runtime::Kernel> kernels;
    if (options.profiles) kernels = list_kernels(plan, lowered);
    kernel::lower(plan, machine.target, lowered);
    const codegen::Options code_options = {.contract_floats = options.floats == runtime::FloatMode::Fast};
    if (options.dump) {
      options.dump("kernels", [&] { return to_string(lowered.program); });
      options.dump("ll", [&] { return codegen::print_llvm_ir(lowered.program, machine, code_options); });
      options.dump("s", [&] { return codegen::print_assembly(lowered.program, machine, code_options); });
    }
    return load(codegen::compile(lowered.program, machine, code_options), plan, lowered, std::move(kernels),
                options.floats);
  }
};

}  // namespace

std::unique_ptr<runtime::Backend> make_backend() { return std::make_unique<Backend>(); }

}  // namespace rabbet::cpu
