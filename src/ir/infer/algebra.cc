#include <algorithm>
#include <utility>

#include "ir/infer/checks.h"

namespace rabbet::infer {
namespace {

void require_paired_sizes(const Node& dot, std::string_view constraint, std::string_view what, const Dims& lhs_axes,
                          const Dims& rhs_axes) {
  const Type& lhs = dot.operand(0).type();
  const Type& rhs = dot.operand(1).type();
  for (size_t i = 0; i < lhs_axes.size(); ++i) {
    require(lhs.dims[lhs_axes[i]] == rhs.dims[rhs_axes[i]], dot, constraint,
            "{} axes must match in size, got axis {} of {} and axis {} of {}", what, lhs_axes[i], lhs, rhs_axes[i],
            rhs);
  }
}

void check_convolution_axes(const Node& node, const ConvolutionAttrs& attrs, int64_t rank) {
  const auto with_spatial = [](int64_t first, int64_t second, const Dims& spatial) {
    return concatenated(Dims{first, second}, spatial);
  };
  require_count(node, "C2", "window axes", attrs.window.size(), rank - 2);
  require_count(node, "C12", "input_spatial_dimensions", attrs.input_spatial.size(), rank - 2);
  require_permutation(node, "C13", "the input's dimension numbers",
                      with_spatial(attrs.input_batch, attrs.input_feature, attrs.input_spatial), rank);
  require_count(node, "C17", "kernel_spatial_dimensions", attrs.kernel_spatial.size(), rank - 2);
  require_permutation(node, "C18", "the kernel's dimension numbers",
                      with_spatial(attrs.kernel_input, attrs.kernel_output, attrs.kernel_spatial), rank);
  require_count(node, "C19", "output_spatial_dimensions", attrs.output_spatial.size(), rank - 2);
  require_permutation(node, "C20", "the output's dimension numbers",
                      with_spatial(attrs.output_batch, attrs.output_feature, attrs.output_spatial), rank);
}

void check_convolution_groups(const Node& node, const ConvolutionAttrs& attrs, const Type& lhs, const Type& rhs) {
  const auto require_divides = [&](std::string_view constraint, std::string_view what, int64_t groups, const Type& type,
                                   int64_t axis) {
    require(type.dims[axis] % groups == 0, node, constraint, "{} {} must divide axis {} of {}", what, groups, axis,
            type);
  };
  require(attrs.feature_groups > 0, node, "C21", "feature_group_count must be positive, got {}", attrs.feature_groups);
  require(attrs.batch_groups > 0, node, "C22", "batch_group_count must be positive, got {}", attrs.batch_groups);
  require(attrs.feature_groups == 1 || attrs.batch_groups == 1, node, "C23",
          "features and batch cannot both be grouped, got {} and {} groups", attrs.feature_groups, attrs.batch_groups);
  require_divides("C10", "batch_group_count", attrs.batch_groups, lhs, attrs.input_batch);
  require_divides("C11", "feature_group_count", attrs.feature_groups, lhs, attrs.input_feature);
  const int64_t features = lhs.dims[attrs.input_feature] / attrs.feature_groups;
  require(rhs.dims[attrs.kernel_input] == features, node, "C14",
          "the kernel must take the {} features of a group of {}, got axis {} of {}", features, lhs, attrs.kernel_input,
          rhs);
  require_divides("C15", "batch_group_count", attrs.batch_groups, rhs, attrs.kernel_output);
  require_divides("C16", "feature_group_count", attrs.feature_groups, rhs, attrs.kernel_output);
}

int64_t half_spectrum(int64_t length) { return length == 0 ? 0 : length / 2 + 1; }

// Checks that the operands after the first, one for each of `constraints`, hold a number for each feature.
// Returns their type.
Type feature_vectors(const Node& node, std::span<const std::string_view> constraints) {
  const Type& operand = node.operand(0).type();
  const int64_t axis = node.attrs<BatchNormAttrs>().feature_axis;
  require_axis(node, "C1", "feature_index", axis, operand.rank());
  for (const Value other : node.operands) require_same_element(node, "C2", operand, other.type());
  Type vector = {operand.element, {operand.dims[axis]}};
  for (size_t i = 0; i < constraints.size(); ++i) {
    require_type(node, constraints[i], "each statistic of the features", node.operand(i + 1).type(), vector);
  }
  return vector;
}

constexpr std::string_view kForwardStatistics[] = {"C3", "C4", "C5", "C6"};
constexpr std::string_view kGradientStatistics[] = {"C5", "C4", "C4"};

}  // namespace

Types dot(const Node& node) {
  const Type& lhs = node.operand(0).type();
  const Type& rhs = node.operand(1).type();
  const DotAttrs& attrs = node.attrs<DotAttrs>();
  require_count(node, "C1", "rhs_batching_dimensions", attrs.rhs_batch.size(), std::ssize(attrs.lhs_batch));
  require_count(node, "C2", "rhs_contracting_dimensions", attrs.rhs_contracting.size(),
                std::ssize(attrs.lhs_contracting));
  require_axes(node, "C5", "lhs_batching_dimensions", attrs.lhs_batch, lhs.rank());
  require_axes(node, "C6", "lhs_contracting_dimensions", attrs.lhs_contracting, lhs.rank());
  require_axes(node, "C7", "rhs_batching_dimensions", attrs.rhs_batch, rhs.rank());
  require_axes(node, "C8", "rhs_contracting_dimensions", attrs.rhs_contracting, rhs.rank());
  const Dims lhs_paired = concatenated(attrs.lhs_batch, attrs.lhs_contracting);
  const Dims rhs_paired = concatenated(attrs.rhs_batch, attrs.rhs_contracting);
  require_unique(node, "C3", "the batching and contracting axes of lhs", lhs_paired);
  require_unique(node, "C4", "the batching and contracting axes of rhs", rhs_paired);
  require_paired_sizes(node, "C9", "batching", attrs.lhs_batch, attrs.rhs_batch);
  require_paired_sizes(node, "C10", "contracted", attrs.lhs_contracting, attrs.rhs_contracting);
  const Dims lhs_dims = pick(lhs.dims, concatenated(attrs.lhs_batch, other_axes(lhs.rank(), lhs_paired)));
  const Dims dims = concatenated(lhs_dims, pick(rhs.dims, other_axes(rhs.rank(), rhs_paired)));
  require_type(node, "C12", "the result", declared(node), {declared(node).element, dims});
  return node.types;
}

Types gemm(const Node& node) {
  const Type &lhs = node.operand(0).type(), &rhs = node.operand(1).type(), &result = declared(node);
  require(lhs.rank() == 4 && rhs.rank() == 6 && result.rank() == 3, node, "", "{} and {} are not packed", lhs, rhs);
  require_type(node, "", "the result", result, {result.element, {rhs.dims[0], lhs.dims[2], result.dims[2]}});
  return node.types;
}

Types convolution(const Node& node) {
  const Type& lhs = node.operand(0).type();
  const Type& rhs = node.operand(1).type();
  const ConvolutionAttrs& attrs = node.attrs<ConvolutionAttrs>();
  require(lhs.rank() == rhs.rank() && lhs.rank() >= 2, node, "C1",
          "operands must have one rank, of at least 2, got {} and {}", lhs, rhs);
  check_convolution_axes(node, attrs, lhs.rank());
  check_convolution_groups(node, attrs, lhs, rhs);
  Dims dims(lhs.rank());
  dims[attrs.output_batch] = lhs.dims[attrs.input_batch] / attrs.batch_groups;
  dims[attrs.output_feature] = rhs.dims[attrs.kernel_output];
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    const WindowAxis& window = attrs.window[i];
    require(window.size == rhs.dims[attrs.kernel_spatial[i]], node, "",
            "the window must have the size of axis {} of the kernel {}, got {}", attrs.kernel_spatial[i], rhs,
            window.size);
    dims[attrs.output_spatial[i]] = window_count(node, {"C3", "C6", "C8"}, window, lhs.dims[attrs.input_spatial[i]]);
  }
  if (node.types.empty()) return one({lhs.element, std::move(dims)});
  require_type(node, "C25", "the result", declared(node), {declared(node).element, std::move(dims)});
  return node.types;
}

Types fft(const Node& node) {
  const Type& operand = node.operand(0).type();
  const auto& [kind, lengths] = node.attrs<FftAttrs>();
  require(!lengths.empty() && lengths.size() <= 3, node, "C3", "there must be 1 to 3 lengths, got {}", List{lengths});
  require(std::ssize(lengths) <= operand.rank(), node, "C1", "{} has too few axes for the lengths {}", operand,
          List{lengths});
  const bool takes_reals = kind == FftKind::RealForward;
  require(is(operand.element, takes_reals ? kFloat : kComplex) && !is_narrow_float(operand.element), node, "C2",
          "this transform takes {}, got {}", takes_reals ? "f32 or f64" : "complex numbers", operand);

  Dims signal = operand.dims;
  std::copy_backward(lengths.begin(), lengths.end(), signal.end());
  Dims spectrum = signal;
  if (kind == FftKind::RealForward || kind == FftKind::RealInverse) spectrum.back() = half_spectrum(signal.back());
  require(operand.dims == (takes_reals ? signal : spectrum), node, kind == FftKind::RealInverse ? "C5" : "C4",
          "the last axes of {} do not suit the lengths {}", operand, List{lengths});
  if (takes_reals) return one({complex_type(operand.element), std::move(spectrum)});
  return one({kind == FftKind::RealInverse ? real_type(operand.element) : operand.element, std::move(signal)});
}

Types batch_norm_inference(const Node& node) {
  feature_vectors(node, kForwardStatistics);
  return one(node.operand(0).type());
}

Types batch_norm_training(const Node& node) {
  const Type vector = feature_vectors(node, std::span(kForwardStatistics).first(2));
  return {node.operand(0).type(), vector, vector};
}

Types batch_norm_grad(const Node& node) {
  const Type vector = feature_vectors(node, kGradientStatistics);
  require_same_dims(node, "C3", node.operand(0).type(), node.operand(4).type());
  return {node.operand(0).type(), vector, vector};
}

}  // namespace rabbet::infer
