#include "backends/cpu/backend.h"

#include "backends/cpu/executable.h"
#include "backends/cpu/export/export.h"
#include "backends/cpu/prepare.h"
#include "backends/cpu/routines.h"
#include "backends/cpu/tune.h"
#include "backends/cpu/upgrade.h"
#include "backends/cpu/weights.h"
#include "base/trace.h"
#include "passes/collectives.h"
#include "passes/pipeline.h"

namespace rabbet::cpu {
namespace {

using runtime::CompileOptions;

// Sorts, transforms and factorisations have scratch memory for up to this many threads.
constexpr int kRoutineThreads = 128;

plan::ProgramPlan prepare_and_plan(Module& module, const plan::Target& target) {
  const Span span("compile", "plan");
  module.entry = prepare(passes::call_collectives(module.entry, module.grid), target);
  module.entry = call_routines(module.entry, kRoutineThreads, target);
  plan::ProgramPlan program = plan::plan_program(module, target);
  // Constants are packed during the first run and not here, as no data derived from them may reach the disk cache.
  choose_kept_packs(module, program);
  return program;
}

Image compile(const Module& optimized, const codegen::Machine& machine, const CompileOptions& options) {
  Module module = optimized;
  plan::ProgramPlan plan = prepare_and_plan(module, machine.target);
  const bool is_provisional = options.autotunes && !tune(plan, machine, options);
  Image image = make_image(module.name, plan, machine, options);
  image.is_provisional = is_provisional;
  // A profile has to describe a single variant, so profiled code has no assist-free variant (race.h).
  image.may_avoid_assists = machine.target.has_slow_subnormals && !machine.target.avoids_assists &&
                            !image.flushes_subnormals && !options.profiles;
  if (image.may_avoid_assists || image.tier != Tier::Full) image.source = optimized;
  return image;
}

class Backend final : public runtime::Backend {
 public:
  explicit Backend(std::optional<plan::Target> target) : target_(target) {}

  std::string_view name() const override { return "cpu"; }

  Module optimize(const Module& module, const CompileOptions& options) const override {
    Module optimized = module;
    optimized.entry = passes::optimize(module.entry, {options.disabled_passes, options.after_pass});
    return optimized;
  }

  std::unique_ptr<runtime::Executable> generate(const Module& optimized, const CompileOptions& options) const override {
    CompileOptions chosen = options;
    // With fast floats LLVM chooses what to contract into FMAs, so the tiers would give different bits. Dumps, profiles
    // and autotuning are about the final code. All of these therefore turn tiering off.
    if (options.floats == runtime::FloatMode::Fast || options.dump || options.profiles || options.autotunes)
      chosen.tiering = runtime::Tiering::None;
    return load_image(compile(optimized, host(), chosen), recompiler());
  }

  void stop() const override { Upgrade::cancel_all(); }

  void export_library(const runtime::Export& request, const CompileOptions& options) const override {
    write_library(request, options);
  }

  std::string identity() const override {
    static const std::string machine = text("{}", codegen::host_machine());
    return machine;
  }

  std::unique_ptr<runtime::Executable> load(ArchiveReader& archive) const override {
    return load_image(read_image(archive), recompiler());
  }

 private:
  codegen::Machine host() const {
    return target_ ? codegen::planning_for(codegen::host_machine(), *target_) : codegen::host_machine();
  }

  // Recompiles from the module. Planning is deterministic, so the plan is rebuilt rather than kept in memory for every
  // program. Autotuning is not repeated.
  Recompile recompiler() const {
    return [target = target_](const Module& source, const Variation& variation) {
      codegen::Machine machine = Backend(target).host();
      machine.target.avoids_assists |= variation.avoids_assists;
      return compile(source, machine,
                     {.floats = variation.floats,
                      .profiles = variation.profiles,
                      .samples_brief_steps = true,
                      .tiering = variation.tiering,
                      .cancelled = variation.cancelled});
    };
  }

  std::optional<plan::Target> target_;
};

}  // namespace

std::unique_ptr<runtime::Backend> make_backend(std::optional<plan::Target> target) {
  return std::make_unique<Backend>(target);
}

}  // namespace rabbet::cpu
