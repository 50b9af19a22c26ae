#include "eval/elements.h"
#include "eval/ops.h"
#include "ir/reducer.h"

namespace rabbet::eval {
namespace {

// The elements of an array from `start` on.
struct Row {
  const Elements& elements;
  int64_t start;

  Scalar operator[](int64_t i) const { return elements.get(start + i); }
};

// A long sum is split in halves (pairwise summation), to bound its rounding error.
template <typename Real>
std::complex<Real> float_sum(ElementType type, Row a, Row b, int64_t begin, int64_t end) {
  if (end - begin > kLongestProductChain) {
    const int64_t middle = begin + (end - begin) / 2;
    return float_sum<Real>(type, a, b, begin, middle) + float_sum<Real>(type, a, b, middle, end);
  }
  const auto value = [type](uint64_t bits) { return static_cast<Real>(decode(type, bits)); };
  Real real = 0;
  Real imag = 0;
  for (int64_t i = begin; i < end; ++i) {
    const Scalar x = a[i];
    const Scalar y = b[i];
    if (is_complex(type)) {
      real += value(x.real) * value(y.real) - value(x.imag) * value(y.imag);
      imag += value(x.real) * value(y.imag) + value(x.imag) * value(y.real);
    } else {
      real += value(x.real) * value(y.real);
    }
  }
  return {real, imag};
}

template <typename Real>
Scalar float_sum_of_products(ElementType type, Row a, Row b, int64_t length) {
  return narrow(type, float_sum<Real>(type, a, b, 0, length));
}

// Like other sums, short ones go in order in the element type and long ones have more digits.
Scalar sum_of_products(const ElementInfo& type, Row a, Row b, int64_t length) {
  if ((type.family & (kFloat | kComplex)) != 0) {
    const bool is_single = real_type(type.type) == ElementType::F32;
    const bool is_short = length <= kShortSum;
    if (is_single && is_short) return float_sum_of_products<float>(type.type, a, b, length);
    if (is_single || is_short) return float_sum_of_products<double>(type.type, a, b, length);
    return float_sum_of_products<WideReal>(type.type, a, b, length);
  }
  uint64_t sum = 0;
  for (int64_t i = 0; i < length; ++i) sum += a[i].real * b[i].real;
  return {type.family == kPred ? uint64_t{sum != 0} : sum & low_bits(type.bits)};
}

// With the axes in the order batch, free, contracting.
Literal dot_operand(const Literal& x, const Dims& batch, const Dims& contracting, ElementType element) {
  const Dims free = other_axes(x.type().rank(), concatenated(batch, contracting));
  return convert(transpose(x, concatenated(concatenated(batch, free), contracting)), element);
}

int64_t free_size(const Type& type, const Dims& batch, const Dims& contracting) {
  return product(pick(type.dims, other_axes(type.rank(), concatenated(batch, contracting))));
}

Dims around(int64_t first, const Dims& middle, int64_t last) {
  return concatenated(concatenated(Dims{first}, middle), Dims{last});
}

// As [batch, spatial..., feature], padded and dilated.
Literal convolution_input(const Literal& x, const ConvolutionAttrs& attrs, ElementType element) {
  const Literal ordered = transpose(x, around(attrs.input_batch, attrs.input_spatial, attrs.input_feature));
  return pad_for_window(convert(ordered, element), Literal(Type{element, {}}), attrs.window, 1);
}

// As [output feature, spatial..., input feature]. Reversing it is the same as reversing each window.
Literal convolution_kernel(const Literal& x, const ConvolutionAttrs& attrs, ElementType element) {
  Dims reversed;
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    if (attrs.window[i].reversed) reversed.push_back(attrs.kernel_spatial[i]);
  }
  const Dims order = around(attrs.kernel_output, attrs.kernel_spatial, attrs.kernel_input);
  return convert(transpose(reverse(x, reversed), order), element);
}

}  // namespace

Literal dot(const Node& node, const Literal& lhs, const Literal& rhs) {
  const auto& attrs = node.attrs<DotAttrs>();
  const ElementInfo& element = info(sum_type(node.type().element));
  const Elements a(dot_operand(lhs, attrs.lhs_batch, attrs.lhs_contracting, element.type));
  const Elements b(dot_operand(rhs, attrs.rhs_batch, attrs.rhs_contracting, element.type));
  const int64_t batches = product(pick(lhs.type().dims, attrs.lhs_batch));
  const int64_t rows = free_size(lhs.type(), attrs.lhs_batch, attrs.lhs_contracting);
  const int64_t columns = free_size(rhs.type(), attrs.rhs_batch, attrs.rhs_contracting);
  const int64_t depth = product(pick(lhs.type().dims, attrs.lhs_contracting));

  Elements result(node.type().with(element.type));
  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int64_t row = batch * rows; row < (batch + 1) * rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        result.set(row * columns + column,
                   sum_of_products(element, {a, row * depth}, {b, (batch * columns + column) * depth}, depth));
      }
    }
  }
  return convert(result.literal(), node.type().element);
}

// Each group of output features reads its own share of the input's features, or of its batch.
Literal convolution(const Node& node, const Literal& lhs, const Literal& rhs) {
  const auto& attrs = node.attrs<ConvolutionAttrs>();
  const ElementInfo& element = info(sum_type(node.type().element));
  const Elements input(convolution_input(lhs, attrs, element.type));
  const Elements kernel(convolution_kernel(rhs, attrs, element.type));
  const Dims& kernel_dims = kernel.literal().type().dims;
  const Dims output_order = around(attrs.output_batch, attrs.output_spatial, attrs.output_feature);
  const Dims dims = pick(node.type().dims, output_order);
  const int64_t groups = attrs.feature_groups * attrs.batch_groups;
  const int64_t group_features = dims.back() / groups;

  Dims origin_dims = dims;
  Dims origin_strides = strides_of(input.literal().type().dims);
  Dims patch_dims = kernel_dims;
  Dims patch_strides = origin_strides;
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    origin_strides[i + 1] *= attrs.window[i].stride;
    patch_strides[i + 1] *= attrs.window[i].window_dilation;
  }
  origin_dims.back() = groups;
  origin_strides.back() = attrs.batch_groups > 1 ? dims.front() * origin_strides.front() : kernel_dims.back();
  patch_dims.front() = 1;

  Walk origins(origin_dims, origin_strides);
  Walk within(patch_dims, patch_strides);
  const int64_t depth = within.size();
  Elements patch(Type{element.type, {depth}});
  Elements result(Type{element.type, dims});
  for (int64_t i = 0; i < origins.size(); ++i) {
    const int64_t origin = origins.next();
    for (int64_t k = 0; k < depth; ++k) patch.set(k, input.get(origin + within.next()));
    for (int64_t j = 0; j < group_features; ++j) {
      const int64_t feature = i % groups * group_features + j;
      result.set(i * group_features + j, sum_of_products(element, {patch, 0}, {kernel, feature * depth}, depth));
    }
  }
  return transpose(convert(result.literal(), node.type().element), inverse_permutation(output_order));
}

}  // namespace rabbet::eval
