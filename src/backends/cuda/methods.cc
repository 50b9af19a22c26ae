#include "backends/cuda/methods.h"

#include <algorithm>

#include "backends/cuda/blas/matmul.h"
#include "backends/cuda/blas/tune.h"
#include "backends/cuda/fft/fft.h"
#include "backends/cuda/solver/solver.h"
#include "backends/cuda/steps.h"
#include "base/arithmetic.h"

namespace rabbet::cuda {
namespace {

// Steps take their scratch from a ring of this size, so that neighbours seldom have to wait for each other.
constexpr int64_t kScratchRing = int64_t{64} << 20;

class Chooser {
 public:
  Chooser(Program& program, int64_t workspace, const runtime::CompileOptions& options)
      : tuner(options),
        program_(program),
        workspace_(workspace),
        ring_start_(round_up(program.workspace_bytes, runtime::kAlignment)) {}

  // Gives each library call its algorithm and scratch. Returns the scratch that the steps now write.
  std::vector<Span> equip(Steps& steps) {
    std::vector<Span> all;
    for (Step& step : steps) {
      std::vector<Span> own;
      if (auto* product = std::get_if<Product>(&step.action)) {
        const abi::Suggestion& choice = tuner.choice_for(*product);
        product->method = {choice.algorithm, own.emplace_back(take_scratch(scratch_for(choice)))};
      } else if (auto* transform = std::get_if<Transform>(&step.action)) {
        const Access access(Gpu::of_device(0).context());
        transform->scratch = own.emplace_back(take_scratch(FftPlan(*transform).scratch_bytes()));
      } else if (auto* factorisation = std::get_if<Factorisation>(&step.action)) {
        factorisation->scratch = own.emplace_back(take_scratch(scratch_for(Gpu::of_device(0), *factorisation)));
      }
      for (Steps* region : regions_of(step)) std::ranges::copy(equip(*region), std::back_inserter(own));
      std::ranges::copy(own, std::back_inserter(step.writes));
      std::ranges::copy(own, std::back_inserter(all));
    }
    return all;
  }

  Tuner tuner;

 private:
  Span take_scratch(int64_t bytes) {
    if (ring_used_ + bytes > kScratchRing) ring_used_ = 0;
    const Span scratch = {workspace_, ring_start_ + ring_used_, bytes};
    ring_used_ += round_up(bytes, runtime::kAlignment);
    program_.workspace_bytes = std::max(program_.workspace_bytes, scratch.offset + bytes);
    return scratch;
  }

  Program& program_;
  const int64_t workspace_, ring_start_;
  int64_t ring_used_ = 0;
};

}  // namespace

bool choose_methods(Program& program, int64_t workspace, const runtime::CompileOptions& options) {
  Chooser chooser(program, workspace, options);
  chooser.equip(program.steps);
  return chooser.tuner.is_complete();
}

}  // namespace rabbet::cuda
