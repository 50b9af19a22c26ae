// A convolution is a product of its kernel with the patches of its input (im2col). For two spatial axes, and groups g:
//
//   y[b, i, j, (g, o)] = sum over p, q, c of patches[b, i, j, g, p, q, c] * kernel[p, q, c, (g, o)]
//
// The patches are only a view of the input, which has its padding made explicit and its features last.

#include <utility>

#include "passes/decompose.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

Dims around(int64_t first, const Dims& middle, int64_t last) {
  return concatenated(concatenated(Dims{first}, middle), Dims{last});
}

// From [groups × batch, spatial..., features] to [batch, spatial..., groups × features].
Value with_groups_in_features(Builder& builder, Value input, int64_t groups) {
  const int64_t rank = input.type().rank();
  Dims order = other_axes(rank + 1, Dims{0});
  order.insert(order.end() - 1, 0);
  const Dims dims =
      replaced(replaced(input.dims(), 0, input.dims()[0] / groups), rank - 1, input.dims().back() * groups);
  return builder.reshape(builder.transpose(split_axis(builder, input, 0, groups), order), dims);
}

}  // namespace

Value convolve_by_patches(Builder& builder, const Node& convolution, FunctionRef<Value(Value input)> hold) {
  ConvolutionAttrs attrs = convolution.attrs<ConvolutionAttrs>();
  const int64_t groups = attrs.feature_groups * attrs.batch_groups;
  const Value padded = with_explicit_padding(builder, convolution.operand(0), attrs);
  Value input = builder.transpose(padded, around(attrs.input_batch, attrs.input_spatial, attrs.input_feature));
  if (attrs.batch_groups > 1) input = with_groups_in_features(builder, input, groups);
  input = hold(input);

  const int64_t rank = input.type().rank(), features = input.dims().back() / groups;
  Window window = {{}};
  Dims reversed;
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    window.push_back(attrs.window[i]);
    if (std::exchange(window.back().reversed, false)) reversed.push_back(attrs.kernel_spatial[i]);
  }
  // Each group is one position of the window along the features.
  window.push_back({.size = features, .stride = groups > 1 ? features : 1});
  const Value patches = builder.add({.op = Op::Patches, .operands = {input}, .attributes = window}).result();

  Value kernel = builder.reverse(convolution.operand(1), reversed);
  DotAttrs product = {.lhs_contracting = other_axes(2 * rank, all_axes(rank + 1)),
                      .rhs_contracting = concatenated(attrs.kernel_spatial, Dims{attrs.kernel_input}),
                      .keeps_subnormals = attrs.keeps_subnormals,
                      .allows_tf32 = attrs.allows_tf32};
  if (groups > 1) {
    kernel = split_axis(builder, kernel, attrs.kernel_output, groups);
    for (int64_t& axis : product.rhs_contracting) axis += axis > attrs.kernel_output ? 1 : 0;
    product.lhs_batch = {rank - 1};
    product.rhs_batch = {attrs.kernel_output};
  }
  Value sums = builder.dot(patches, kernel, product, convolution.type().element);
  if (groups > 1) {
    Dims order = other_axes(sums.type().rank(), Dims{0});
    order.insert(order.end() - 1, 0);
    sums = builder.transpose(sums, order);
  }
  const Dims order = around(attrs.output_batch, attrs.output_spatial, attrs.output_feature);
  return builder.transpose(builder.reshape(sums, pick(convolution.type().dims, order)), inverse_permutation(order));
}

}  // namespace rabbet::passes
