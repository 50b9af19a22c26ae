// Computes a contraction of quantized arrays x and w on their integers. With zero points a and b and scales s and t, it
// is
//
//   s t sum((x - a) (w - b))  =  s t (sum(x (w - b)) - a sum(w - b))
//
// so x goes into the product as it is stored, and so does w if b is zero, as it usually is for weights.

#include <algorithm>

#include "formats/stablehlo/quantization.h"
#include "ir/term.h"

namespace rabbet::formats::stablehlo {
namespace {

using enum ElementType;

// The axes of the right operand that are not contracted, and the axis of the result that each becomes.
struct KeptAxes {
  Dims kept, placed;
};

KeptAxes kept_axes_of(const Node& product) {
  if (product.op == Op::Convolution) {
    const auto& attrs = product.attrs<ConvolutionAttrs>();
    return {{attrs.kernel_output}, {attrs.output_feature}};
  }
  const auto& dot = product.attrs<DotAttrs>();
  KeptAxes axes = {other_axes(product.operand(1).type().rank(), dot.rhs_contracting)};
  int64_t next_free = product.type().rank() - std::ssize(axes.kept) + std::ssize(dot.rhs_batch);
  for (const int64_t axis : axes.kept) {
    const auto in_batch = std::ranges::find(dot.rhs_batch, axis);
    axes.placed.push_back(in_batch != dot.rhs_batch.end() ? in_batch - dot.rhs_batch.begin() : next_free++);
  }
  return axes;
}

// A convolution pads with the real number zero, whose integer is the zero point. So its padding and base dilation are
// moved into an explicit Pad.
void pad_with_zero_point(Builder& builder, Node& convolution, int64_t zero_point) {
  ConvolutionAttrs attrs = convolution.attrs<ConvolutionAttrs>();
  Value& input = convolution.operands.front();
  const Dims zeros(input.dims().size(), 0);
  PadAttrs padding = {zeros, zeros, zeros};
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    const int64_t axis = attrs.input_spatial[i];
    padding.low[axis] = std::exchange(attrs.window[i].pad_low, 0);
    padding.high[axis] = std::exchange(attrs.window[i].pad_high, 0);
    padding.interior[axis] = std::exchange(attrs.window[i].base_dilation, 1) - 1;
  }
  input = builder.pad(input, builder.splat({input.element(), {}}, static_cast<double>(zero_point)), std::move(padding));
  convolution.attributes = std::move(attrs);
}

}  // namespace

Value multiply_as_integers(Builder& builder, const Node& product, Value lhs, const mlir::Quantization& lhs_scheme,
                           Value rhs, const mlir::Quantization& rhs_scheme) {
  // A term is the product of two differences of bytes, and the whole sum must fit 32 bits.
  constexpr int64_t kMostTerms = INT32_MAX / (255 * 255);
  const auto [kept, placed] = kept_axes_of(product);
  const Dims summed = other_axes(rhs.type().rank(), kept);
  if (bit_width(lhs.element()) > 8 || bit_width(rhs.element()) > 8 || lhs_scheme.axis ||
      (rhs_scheme.axis && contains(summed, *rhs_scheme.axis)) ||
      rabbet::product(pick(rhs.dims(), summed)) > kMostTerms) {
    return {};
  }
  if (std::ranges::any_of(rhs_scheme.zero_points, [](int64_t zero_point) { return zero_point != 0; })) {
    const Value zero_points = spread(builder, rhs_scheme.zero_points, rhs_scheme.axis, rhs.type().with(S16));
    rhs = builder.binary(Op::Subtract, builder.convert(rhs, S16), zero_points);
  }
  const int64_t zero_point = lhs_scheme.zero_points.front();
  Node narrow = {
      .op = product.op, .operands = {lhs, rhs}, .types = {product.type().with(S32)}, .attributes = product.attributes};
  if (product.op == Op::Convolution && zero_point != 0) pad_with_zero_point(builder, narrow, zero_point);
  Term sum(builder, builder.add(std::move(narrow)).result());
  if (zero_point != 0) {
    const Term weights(builder, builder.reduce(Op::Add, builder.convert(rhs, S32), summed));
    sum = sum - (weights * static_cast<double>(zero_point)).broadcast(sum.dims(), placed);
  }

  std::vector<double> scales = rhs_scheme.scales;
  for (double& scale : scales) scale *= lhs_scheme.scales.front();
  std::optional<int64_t> axis;
  if (rhs_scheme.axis) axis = placed[std::ranges::find(kept, *rhs_scheme.axis) - kept.begin()];
  const ElementType result = product.type().element;
  const Term real = sum.to(result == F64 ? F64 : F32);
  return (real * real.with(spread(builder, scales, axis, real.type()))).to(result);
}

}  // namespace rabbet::formats::stablehlo
