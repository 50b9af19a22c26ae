#include <algorithm>

#include "backends/cuda/prepare/rules.h"
#include "passes/rewriting.h"

namespace rabbet::cuda::rules {
namespace {

// One block transforms this many points about as quickly as the library is launched, and fuses with the ops around it.
// So does any grid, if each axis is short enough to be one small product.
constexpr int64_t kLeastLibraryPoints = 4096, kLeastLibraryLength = 32;

}  // namespace

Values fft(Builder& builder, const Node& node, const Setup& setup) {
  const Dims& lengths = node.attrs<FftAttrs>().lengths;
  const bool is_large = node.type().size() > kLeastLibraryPoints && std::ranges::max(lengths) >= kLeastLibraryLength &&
                        std::ranges::min(lengths) > 1 && lengths.size() <= 3;
  if (is_large && !setup.has_fft && setup.on_missing) setup.on_missing("cuFFT");
  if (!is_large || !setup.has_fft) return passes::fft_as_products(builder, node);
  return passes::fft_as_complex(builder, node, [&](Value x, bool inverse) {
    const RoutineAttrs attrs = {std::string(kTransformRoutine), passes::prepended<int64_t>(inverse ? 1 : 0, lengths)};
    return builder.add({Op::Routine, {x}, {x.type()}, attrs}).result();
  });
}

Transform transform_of(const Node& routine) {
  const Dims& parameters = routine.attrs<RoutineAttrs>().parameters;
  const Dims lengths(parameters.begin() + 1, parameters.end());
  return {.element = routine.type().element,
          .is_inverse = parameters[0] != 0,
          .batch = routine.type().size() / product(lengths),
          .lengths = lengths};
}

}  // namespace rabbet::cuda::rules
