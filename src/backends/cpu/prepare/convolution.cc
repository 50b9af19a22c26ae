#include <algorithm>

#include "backends/cpu/prepare/rules.h"
#include "ir/cost.h"

namespace rabbet::cpu::rules {
namespace {

// Where vectors will run along the result's features, they should along the kernel's too, and in one stream of memory.
Value with_outputs_last(Builder& builder, Value kernel, const Type& result, ConvolutionAttrs& attrs,
                        const plan::Target& target) {
  const int64_t last = kernel.type().rank() - 1, outputs = result.dims[last];
  if (attrs.output_feature != last || outputs == 0) return kernel;
  const bool is_packed = attrs.feature_groups * attrs.batch_groups == 1 && result.size() >= kRowsToTranspose * outputs;
  const int64_t width =
      is_packed ? panel_width({kernel.element(), {kernel.type().size() / outputs, outputs}}, target) : outputs;
  if (width == outputs && strides_of(kernel.dims())[attrs.kernel_output] == 1) return kernel;
  const Dims order = concatenated(attrs.kernel_spatial, Dims{attrs.kernel_input, attrs.kernel_output});
  attrs.kernel_spatial = all_axes(last - 1);
  attrs.kernel_input = last - 1;
  attrs.kernel_output = last;
  kernel = builder.transpose(kernel, order);
  return width == outputs ? stored(builder, kernel) : in_panels(builder, kernel, 0, width);
}

Value convolve(Builder& builder, const Node& node, const plan::Target& target) {
  ConvolutionAttrs attrs = node.attrs<ConvolutionAttrs>();
  const Value input = passes::with_explicit_padding(builder, node.operand(0), attrs);
  const Value kernel = with_outputs_last(builder, node.operand(1), node.type(), attrs, target);
  return builder.add({.op = Op::Convolution, .operands = {input, kernel}, .types = node.types, .attributes = attrs})
      .result();
}

// Vectors along a row of the result would skip through the input, whereas those along the features load only from the
// kernel. That costs a transpose of the kernel and one of the result.
bool pays_to_have_features_last(const Node& node, const plan::Target& target) {
  constexpr int64_t kFewestTerms = 64, kFewestPlaces = 256;
  const auto& attrs = node.attrs<ConvolutionAttrs>();
  const Type& result = node.type();
  const auto row = std::ranges::find(attrs.output_spatial, result.rank() - 1);
  if (row == attrs.output_spatial.end() || attrs.feature_groups * attrs.batch_groups > 1) return false;
  const WindowAxis& axis = attrs.window[row - attrs.output_spatial.begin()];
  const int64_t features = result.dims[attrs.output_feature];
  return (axis.stride > 1 || axis.window_dilation > 1) &&
         features * byte_width(result.element) >= 2 * target.vector_bytes &&
         node.operand(1).type().size() >= kFewestTerms * features && result.size() >= kFewestPlaces * features;
}

Values with_features_last(Builder& builder, Node node, const plan::Target& target) {
  ConvolutionAttrs attrs = node.attrs<ConvolutionAttrs>();
  const Dims order =
      concatenated(concatenated(Dims{attrs.output_batch}, attrs.output_spatial), Dims{attrs.output_feature});
  const Dims places = inverse_permutation(order);
  attrs.output_batch = places[attrs.output_batch];
  attrs.output_spatial = pick(places, attrs.output_spatial);
  attrs.output_feature = places[attrs.output_feature];
  node.attributes = std::move(attrs);
  node.types = {{node.type().element, pick(node.type().dims, order)}};
  return {builder.transpose(stored(builder, convolve(builder, node, target)), places)};
}

}  // namespace

bool pays_in_phases(const Node& node) {
  constexpr int64_t kMostPhases = 8;
  constexpr double kLeastFlopsForEach = 4e6;
  const int64_t phases = node.op == Op::Convolution ? passes::count_phases(node) : 1;
  return phases > 1 && phases <= kMostPhases && cost_of(node).flops >= kLeastFlopsForEach * static_cast<double>(phases);
}

Replacement convolution(Builder& builder, const Node& node, const plan::Target& target) {
  if (pays_to_have_features_last(node, target)) return with_features_last(builder, node, target);
  return Values{convolve(builder, node, target)};
}

}  // namespace rabbet::cpu::rules
