#include "backends/cuda/prepare/rules.h"
#include "base/arithmetic.h"
#include "ir/counted_loop.h"
#include "ir/term.h"
#include "passes/rewriting.h"

namespace rabbet::cuda::rules {
namespace {

// cuBLASLt needs the im2col patches in memory. Above this many bytes of them, the batch is done a part at a time.
constexpr int64_t kMostPatchBytes = int64_t{512} << 20;
// With more terms than this, a convolution becomes a product even without the library, as a product can be split along
// K.
constexpr int64_t kMostTerms = 4096;

ProductSizes sizes_of(const Node& node) {
  const auto& attrs = node.attrs<ConvolutionAttrs>();
  const Type& kernel = node.operand(1).type();
  const int64_t outputs = kernel.dims[attrs.kernel_output], groups = attrs.feature_groups * attrs.batch_groups;
  return {groups, node.type().size() / outputs, outputs / groups, kernel.size() / outputs};
}

Value as_product(Builder& builder, const Node& node) {
  return passes::convolve_by_patches(builder, node, [](Value input) { return input; });
}

Value in_parts_of_batch(Builder& builder, const Node& node, int64_t part) {
  const auto& attrs = node.attrs<ConvolutionAttrs>();
  const auto step = [&](Builder& body, Value counter, Values state) {
    const Term first = Term(body, counter) * static_cast<double>(part);
    const auto corner = [&](int64_t axis) {
      Values starts(node.type().rank(), first.filled(0));
      starts[axis] = first;
      return starts;
    };
    const Value input = body.dynamic_slice(state[1], corner(attrs.input_batch),
                                           passes::replaced(state[1].dims(), attrs.input_batch, part));
    const Type result = {node.type().element, passes::replaced(node.type().dims, attrs.output_batch, part)};
    state[0] = body.dynamic_update_slice(state[0], as_product(body, passes::shrunk(node, {input, state[2]}, {result})),
                                         corner(attrs.output_batch));
    return state;
  };
  // A dynamic slice clamps its start, which keeps the last part within the batch.
  const int64_t trips = ceil_divide(node.type().dims[attrs.output_batch], part);
  return counted_loop(builder, trips, {builder.splat(node.type(), 0), node.operand(0), node.operand(1)}, step).front();
}

}  // namespace

bool pays_in_phases(const Node& node) {
  // Each phase costs a few launches, in which time a card could do this many multiplications.
  constexpr double kLeastWork = 1e8;
  if (node.op != Op::Convolution) return false;
  const int64_t phases = passes::count_phase_convolutions(node);
  return phases > 0 && static_cast<double>(node.type().size()) * static_cast<double>(sizes_of(node).k) >=
                           kLeastWork * static_cast<double>(phases);
}

Values convolution(Builder& builder, const Node& node, const Setup& setup) {
  ConvolutionAttrs attrs = node.attrs<ConvolutionAttrs>();
  const ProductSizes sizes = sizes_of(node);
  // Patches cost about as much to store as to multiply by this many columns without the library.
  constexpr int64_t kFewestColumns = 16;
  const bool suits = sizes.n >= kFewestColumns &&
                     suits_blas(sizes, node.type().element, node.operand(0).element(), node.operand(1).element());
  if (suits && !setup.has_blas && setup.on_missing) setup.on_missing("cuBLASLt");
  if (suits && setup.has_blas) {
    const int64_t batch = node.type().dims[attrs.output_batch];
    const int64_t bytes_for_one = sizes.batch * sizes.m / batch * sizes.k * byte_width(node.operand(0).element());
    const int64_t parts = ceil_divide(batch, std::max<int64_t>(kMostPatchBytes / bytes_for_one, 1));
    if (parts > 1 && attrs.batch_groups == 1) return {in_parts_of_batch(builder, node, ceil_divide(batch, parts))};
    return {as_product(builder, node)};
  }
  if (sizes.k > kMostTerms) return {as_product(builder, node)};
  const Value input = passes::with_explicit_padding(builder, node.operand(0), attrs);
  return builder
      .add({.op = Op::Convolution, .operands = {input, node.operand(1)}, .types = node.types, .attributes = attrs})
      .results();
}

}  // namespace rabbet::cuda::rules
