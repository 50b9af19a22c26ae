#include "backends/cuda/backend.h"

#include <cstdlib>

#include "backends/cuda/archive.h"
#include "backends/cuda/blas/blas.h"
#include "backends/cuda/blas/tune.h"
#include "backends/cuda/compile.h"
#include "backends/cuda/executable.h"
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
  const char* variable = std::getenv("RABBET_CUDA_GRAPHS");
  const std::string_view value = variable != nullptr ? variable : "";
  if (!value.empty() && value != "0" && value != "1") {
    throw invalid({}, "RABBET_CUDA_GRAPHS is \"{}\", but must be 0 or 1", value);
  }
  return {.kernels = value != "0",
          .loops = driver_version >= kDriverWithLoops,
          .branches = driver_version >= kDriverWithBranches};
}

void dump_clusters(const Program& program, const GraphSupport& support, const CompileOptions& options) {
  if (options.dump) options.dump("clusters", [&] { return draw(cluster(program.steps, support)); });
}

class Backend final : public runtime::Backend {
 public:
  std::string_view name() const override { return "cuda"; }

  Module optimize(const Module& module, const CompileOptions& options) const override {
    // Only someone who watches has a use for the stages of a program that cannot run.
    if (!options.dump && !options.after_pass) hardware();
    Module optimized = module;
    optimized.entry =
        passes::optimize(module.entry, {options.disabled_passes, options.after_pass, passes::Matrices::Expanded});
    return optimized;
  }

  std::unique_ptr<runtime::Executable> generate(const Module& optimized, const CompileOptions& options) const override {
    if (options.dump && !has_hardware()) {
      dump_clusters(compile(optimized, {.has_blas = true}, options), graph_support(kDriverWithBranches), options);
    }
    const GraphSupport support = graph_support(hardware().driver_version);
    const int capability = hardware().capability;
    Program program = compile(optimized, {capability, /*has_blas=*/blas_version() != 0}, options);
    bool is_provisional = false;
    try {
      const size_t workspace = optimized.parameters.size() + optimized.results.size() + program.constants.size();
      is_provisional = !choose_methods(program, workspace, options);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unimplemented) throw;
      warn(text("{} does without cuBLASLt ({})", optimized.name, error.message()));
      program = compile(optimized, {capability, /*has_blas=*/false}, options);
    }
    dump_clusters(program, support, options);
    return load_program(std::move(program), support, is_provisional);
  }

  std::string identity() const override {
    return has_hardware() ? text("{} sm_{} {}", hardware().model, hardware().capability, blas_version()) : "";
  }

  std::unique_ptr<runtime::Executable> load(ArchiveReader& archive) const override {
    return load_program(read_program(archive), graph_support(hardware().driver_version));
  }
};

}  // namespace

std::unique_ptr<runtime::Backend> make_backend() { return std::make_unique<Backend>(); }

}  // namespace rabbet::cuda
