#include "backends/cuda/backend.h"

#include <set>

#include "backends/cuda/archive.h"
#include "backends/cuda/blas/blas.h"
#include "backends/cuda/compile.h"
#include "backends/cuda/executable.h"
#include "backends/cuda/fft/fft.h"
#include "backends/cuda/methods.h"
#include "backends/cuda/prepare/rules.h"
#include "backends/cuda/solver/solver.h"
#include "passes/pipeline.h"

namespace rabbet::cuda {
namespace {

using runtime::CompileOptions;

constexpr int kDriverWithLoops = 12040, kDriverWithBranches = 12080;

bool has_hardware() {
  try {
    hardware();
    return true;
  } catch (const Error&) {
    return false;
  }
}

GraphSupport graph_support(int driver_version) {
  return {.kernels = switch_named("RABBET_CUDA_GRAPHS", true),
          .loops = driver_version >= kDriverWithLoops,
          .branches = driver_version >= kDriverWithBranches};
}

// Warns once for each missing library, or throws in strict mode.
void report_missing(std::string_view library) {
  const std::string message = text("{} is not installed where the system's loader looks", library);
  if (is_strict()) throw Error(ErrorCode::FailedPrecondition, message);
  static std::mutex mutex;
  static auto* const reported = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (reported->emplace(library).second)
    warn(text("{}, so slower kernels take its place. Add its folder to LD_LIBRARY_PATH", message));
}

Setup installed_setup() {
  return {.card = {.capability = hardware().capability, .multiprocessors = hardware().multiprocessors},
          .has_blas = blas_version() != 0,
          .has_fft = fft_version() != 0,
          .has_branches = hardware().driver_version >= kDriverWithBranches};
}

void dump_clusters(const Program& program, const GraphSupport& support, const CompileOptions& options) {
  if (options.dump) options.dump("clusters", [&] { return draw(cluster(program.steps, support)); });
}

class Backend final : public runtime::Backend {
 public:
  std::string_view name() const override { return "cuda"; }

  Module optimize(const Module& module, const CompileOptions& options) const override {
    // Without a GPU this fails early, unless the caller asked to see the passes' output.
    if (!options.dump && !options.after_pass) hardware();
    const auto policy = [](Op op, const Type& matrices) {
      const bool suits = rules::suits_solver(op, matrices),
                 is_missing = suits && has_hardware() && solver_version() == 0;
      if (is_missing) report_missing("cuSOLVER");
      return suits && !is_missing ? passes::Matrices::Kept : rules::without_solver(op, matrices);
    };
    Module optimized = module;
    optimized.entry = passes::optimize(module.entry, {options.disabled_passes, options.after_pass, policy});
    return optimized;
  }

  std::unique_ptr<runtime::Executable> generate(const Module& optimized, const CompileOptions& options) const override {
    if (options.dump && !has_hardware()) {
      dump_clusters(compile(optimized, {.has_blas = true, .has_fft = true}, options),
                    graph_support(kDriverWithBranches), options);
    }
    const GraphSupport support = graph_support(hardware().driver_version);
    // What does without a library is not cached, so that each process is told of it.
    bool is_provisional = false;
    Setup setup = installed_setup();
    setup.on_missing = [&](std::string_view library) {
      report_missing(library);
      is_provisional = true;
    };
    Program program = compile(optimized, setup, options);
    const auto equip = [&] {
      const size_t workspace = optimized.parameters.size() + optimized.results.size() + program.constants.size();
      return choose_methods(program, workspace, options);
    };
    try {
      is_provisional |= !equip();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unimplemented || is_strict()) throw;
      warn(text("{} does without NVIDIA's libraries ({})", optimized.name, error.message()));
      program = compile(optimized, {.card = setup.card, .has_branches = setup.has_branches}, options);
      // The calls of cuSOLVER remain, and need their scratch. If that library was what refused, this throws again.
      equip();
      is_provisional = true;
    }
    dump_clusters(program, support, options);
    return load_program(std::move(program), support, is_provisional);
  }

  std::string identity() const override {
    if (!has_hardware()) return "";
    const Hardware& found = hardware();
    return text("{}, sm_{}, {} multiprocessors, driver {}, cuBLASLt {}, cuFFT {}, cuSOLVER {}", found.model,
                found.capability, found.multiprocessors, found.driver_version, blas_version(), fft_version(),
                solver_version());
  }

  runtime::RemoteMemory* memory(int ordinal) const override {
    return has_hardware() ? &Gpu::of_device(ordinal) : nullptr;
  }

  std::unique_ptr<runtime::Executable> load(ArchiveReader& archive) const override {
    return load_program(read_program(archive), graph_support(hardware().driver_version));
  }
};

}  // namespace

std::unique_ptr<runtime::Backend> make_backend() { return std::make_unique<Backend>(); }

}  // namespace rabbet::cuda
