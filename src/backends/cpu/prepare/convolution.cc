#include "backends/cpu/prepare/rules.h"
#include "ir/cost.h"

namespace rabbet::cpu::rules {
namespace {

// If the result has its features last, they will be vectorised, so this stores the kernel with its output features last
// too.
Value with_outputs_last(Builder& builder, Value kernel, const Type& result, ConvolutionAttrs& attrs) {
  const int64_t last = kernel.type().rank() - 1;
  if (attrs.output_feature != last || result.dims[last] == 0 || strides_of(kernel.dims())[attrs.kernel_output] == 1)
    return kernel;
  const Dims order = concatenated(attrs.kernel_spatial, Dims{attrs.kernel_input, attrs.kernel_output});
  attrs.kernel_spatial = all_axes(last - 1);
  attrs.kernel_input = last - 1;
  attrs.kernel_output = last;
  return stored(builder, builder.transpose(kernel, order));
}

}  // namespace

bool pays_in_phases(const Node& node) {
  // Each convolution takes milliseconds to compile, and so has to save about this much at each run.
  constexpr double kLeastFlopsSaved = 1e7;
  const int64_t count = node.op == Op::Convolution ? passes::count_phase_convolutions(node) : 0;
  if (count == 0) return false;
  const Type& kernel = node.operand(1).type();
  const int64_t terms = kernel.size() / kernel.dims[node.attrs<ConvolutionAttrs>().kernel_output];
  const double on_holes =
      2 * static_cast<double>(node.type().size()) * static_cast<double>(terms) - cost_of(node).flops;
  return on_holes >= kLeastFlopsSaved * static_cast<double>(count);
}

bool pays_as_product(const Node& node, const plan::Target& target) {
  if (node.op != Op::Convolution) return false;
  const auto& attrs = node.attrs<ConvolutionAttrs>();
  const Type& kernel = node.operand(1).type();
  const int64_t outputs = kernel.dims[attrs.kernel_output];
  if (attrs.feature_groups * attrs.batch_groups > 1 || node.type().size() == 0) return false;
  return pays_as_gemm(node.type().size() / outputs, {node.type().element, {kernel.size() / outputs, outputs}}, true,
                      target);
}

// The input is stored with its padding and with its features last, so that a patch is a few long runs of it. Patches
// are materialised only when the GEMM packs its operands.
Values as_product(Builder& builder, const Node& convolution) {
  return {passes::convolve_by_patches(builder, convolution, [&](Value input) { return stored(builder, input); })};
}

Replacement convolution(Builder& builder, const Node& node) {
  ConvolutionAttrs attrs = node.attrs<ConvolutionAttrs>();
  const Value input = passes::with_explicit_padding(builder, node.operand(0), attrs);
  const Value kernel = with_outputs_last(builder, node.operand(1), node.type(), attrs);
  return builder.add({.op = Op::Convolution, .operands = {input, kernel}, .types = node.types, .attributes = attrs})
      .results();
}

}  // namespace rabbet::cpu::rules
