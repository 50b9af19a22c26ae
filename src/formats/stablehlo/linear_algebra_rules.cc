// Contractions, convolutions, FFTs, factorisations and batch normalisation.

#include <algorithm>

#include "formats/precision.h"
#include "formats/stablehlo/rules.h"

namespace rabbet::formats::stablehlo {
namespace {

Dims sizes_at(const Site& site, Value x, const Dims& axes) {
  for (int64_t axis : axes) {
    if (axis < 0 || axis >= x.type().rank()) throw site.invalid("{} is not an axis of {}", axis, x.type());
  }
  return pick(x.dims(), axes);
}

Dims free_axes(const Site& site, Value x, const Dims& batch, const Dims& contracting) {
  const Dims used = concatenated(batch, contracting);
  sizes_at(site, x, used);
  return other_axes(x.type().rank(), used);
}

Precision precision_of(const Site& site) {
  using enum Precision::Algorithm;
  const auto lhs = site.string("lhs_precision_type", "");
  const bool is_tf32 =
      lhs == "tf32" && site.string("rhs_precision_type", "") == "tf32" && site.integer("num_primitive_operations") == 1;
  Precision precision = {.algorithm = lhs.empty() ? None : lhs == "bf16" ? Bf16 : is_tf32 ? SinglePassTf32 : Other};
  for (const mlir::NamedAttribute& level : site.array("precision_config")) {
    if (level.value->string == "HIGH") precision.level = std::max(precision.level, Precision::Level::High);
    if (level.value->string == "HIGHEST") precision.level = Precision::Level::Highest;
  }
  return precision;
}

ElementType algorithm_type(const Site& site, std::string_view attribute) {
  if (const std::optional<ElementType> element = element_type_named(site.string(attribute))) return *element;
  throw site.unimplemented("no support for {} as {}", site.string(attribute), attribute);
}

Value round_operand(const Site& site, Value x, std::string_view attribute) {
  if (site.string(attribute) != "tf32") return site.builder.convert(x, algorithm_type(site, attribute));
  return site.builder
      .add({.op = Op::ReducePrecision,
            .operands = {site.builder.convert(x, ElementType::F32)},
            .attributes = PrecisionAttrs{.exponent_bits = 8, .mantissa_bits = 10}})
      .result();
}

// A multi-pass algorithm splits its operands to approximate the accumulator's precision. One product in that precision
// is at least as accurate, so the operands are rounded only for a single-pass algorithm.
Value add_dot_by_algorithm(const Site& site, Value lhs, Value rhs, DotAttrs dot) {
  Builder& builder = site.builder;
  const ElementType accumulator = algorithm_type(site, "accumulation_type");
  const int64_t passes = site.integer("num_primitive_operations");
  const bool splits_into_bf16 = site.string("lhs_precision_type") == "bf16" && accumulator == ElementType::F32;
  if (splits_into_bf16 && (passes == 3 || passes == 6 || passes == 9)) dot.bf16_passes = passes;
  if (passes == 1) {
    lhs = round_operand(site, lhs, "lhs_precision_type");
    rhs = round_operand(site, rhs, "rhs_precision_type");
  }
  lhs = builder.convert(lhs, accumulator);
  rhs = builder.convert(rhs, accumulator);
  return builder.convert(add_dot(site, lhs, rhs, std::move(dot), accumulator), site.result_element());
}

Values import_dot_general(Site& site) {
  if (site.operands.size() > 2) throw site.unimplemented("no support for block scaling or sparsity");
  DotAttrs dot = dot_axes(site);
  const Value lhs = site.operand(0);
  const Value rhs = site.operand(1);
  if (site.string("accumulation_type", "").empty()) {
    return {add_dot(site, lhs, rhs, std::move(dot), site.result_element())};
  }
  return {add_dot_by_algorithm(site, lhs, rhs, std::move(dot))};
}

Values import_dot(Site& site) {
  const Value lhs = site.operand(0);
  DotAttrs dot{.lhs_contracting = {lhs.type().rank() - 1}, .rhs_contracting = {0}};
  return {add_dot(site, lhs, site.operand(1), std::move(dot), site.result_element())};
}

// An array with an einsum label for each axis.
struct Labelled {
  Value value;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  int64_t axis(char label) const { return static_cast<int64_t>(labels.find(label)); }
};

Labelled label(const Site& site, Value x, std::string_view labels) {
  const auto is_plain = [&](char c) { return c != '.' && std::ranges::count(labels, c) == 1; };
  if (!std::ranges::all_of(labels, is_plain)) throw site.unimplemented("no support for the subscripts '{}'", labels);
  if (std::ssize(labels) != x.type().rank()) throw site.invalid("subscripts '{}' do not suit {}", labels, x.type());
  return {site.builder.convert(x, site.result_element()), std::string(labels)};
}

Labelled sum_all_but(const Site& site, const Labelled& x, std::string_view needed) {
  Dims summed;
  std::string kept;
  for (char c : x.labels) needed.find(c) == std::string_view::npos ? summed.push_back(x.axis(c)) : kept.push_back(c);
  return {summed.empty() ? x.value : site.builder.reduce(Op::Add, x.value, summed), kept};
}

Labelled contract(const Site& site, const Labelled& lhs, const Labelled& rhs, std::string_view output) {
  DotAttrs dot;
  std::string batch, free;
  for (char c : lhs.labels) {
    if (!rhs.has(c)) {
      free += c;
    } else if (output.find(c) != std::string_view::npos) {
      batch += c;
      dot.lhs_batch.push_back(lhs.axis(c));
      dot.rhs_batch.push_back(rhs.axis(c));
    } else {
      dot.lhs_contracting.push_back(lhs.axis(c));
      dot.rhs_contracting.push_back(rhs.axis(c));
    }
  }
  for (char c : rhs.labels) {
    if (!lhs.has(c)) free += c;
  }
  return {add_dot(site, lhs.value, rhs.value, std::move(dot), site.result_element()), batch + free};
}

Values import_einsum(Site& site) {
  std::string config(site.string("einsum_config"));
  std::erase(config, ' ');
  const size_t arrow = config.find("->");
  if (arrow == std::string::npos) throw site.invalid("einsum_config '{}' has no arrow", config);
  const std::string inputs = config.substr(0, arrow);
  const std::string output = config.substr(arrow + 2);
  const size_t comma = inputs.find(',');

  Labelled result = label(site, site.operand(0), inputs.substr(0, comma));
  if (comma != std::string::npos) {
    const Labelled rhs = label(site, site.operand(1), inputs.substr(comma + 1));
    const Labelled lhs = sum_all_but(site, result, output + rhs.labels);
    result = contract(site, lhs, sum_all_but(site, rhs, output + lhs.labels), output);
  }
  result = sum_all_but(site, result, output);
  Dims permutation;
  for (char c : output) permutation.push_back(result.axis(c));
  return site.add({.op = Op::Transpose, .operands = {result.value}, .attributes = AxesAttrs{permutation}});
}

ConvolutionAttrs convolution_axes(const Site& site) {
  const Precision precision = precision_of(site);
  return {.input_batch = site.integer("input_batch_dimension"),
          .input_feature = site.integer("input_feature_dimension"),
          .input_spatial = site.integers("input_spatial_dimensions"),
          .kernel_input = site.integer("kernel_input_feature_dimension"),
          .kernel_output = site.integer("kernel_output_feature_dimension"),
          .kernel_spatial = site.integers("kernel_spatial_dimensions"),
          .output_batch = site.integer("output_batch_dimension"),
          .output_feature = site.integer("output_feature_dimension"),
          .output_spatial = site.integers("output_spatial_dimensions"),
          .feature_groups = site.integer("feature_group_count"),
          .batch_groups = site.integer("batch_group_count"),
          .keeps_subnormals = precision.keeps_subnormals(),
          .allows_tf32 = precision.allows_tf32()};
}

// Also imports dynamic_conv, whose third operand is the padding.
Values import_convolution(Site& site) {
  ConvolutionAttrs convolution = convolution_axes(site);
  const Dims sizes = sizes_at(site, site.operand(1), convolution.kernel_spatial);
  const int64_t rank = std::ssize(sizes);
  const Dims padding = site.operands.size() > 2 ? site.known_operand(2) : site.integers("padding", 2 * rank, 0);
  if (std::ssize(padding) != 2 * rank) throw site.invalid("padding must have {} elements", 2 * rank);
  const Dims strides = site.integers("window_strides", rank, 1);
  const Dims lhs_dilation = site.integers("lhs_dilation", rank, 1);
  const Dims rhs_dilation = site.integers("rhs_dilation", rank, 1);
  const Dims reversal = site.integers("window_reversal", rank, 0);
  for (int64_t i = 0; i < rank; ++i) {
    convolution.window.push_back(
        {sizes[i], strides[i], padding[2 * i], padding[2 * i + 1], lhs_dilation[i], rhs_dilation[i], reversal[i] != 0});
  }
  Node node{
      .op = Op::Convolution, .operands = {site.operand(0), site.operand(1)}, .attributes = std::move(convolution)};
  if (!site.declared_result().is_dynamic()) {
    node.types = {site.result_type()};
  } else {
    for (Value& x : node.operands) x = site.builder.convert(x, site.result_element());
  }
  return site.add(std::move(node));
}

Values import_fft(Site& site) {
  const auto kind = site.choice<FftKind>("fft_type", {"FFT", "IFFT", "RFFT", "IRFFT"});
  return import_with(site, FftAttrs{kind, site.integers("fft_length")});
}

Values import_cholesky(Site& site) { return import_with(site, CholeskyAttrs{site.flag("lower")}); }

Values import_triangular_solve(Site& site) {
  const auto transposition = site.choice<Transposition>("transpose_a", {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"});
  return import_with(site, TriangularSolveAttrs{site.flag("left_side"), site.flag("lower"), site.flag("unit_diagonal"),
                                                transposition});
}

Values import_batch_norm(Site& site) {
  return import_with(site, BatchNormAttrs{static_cast<float>(site.real("epsilon")), site.integer("feature_index")});
}

constexpr NamedRule kRules[] = {
    {"batch_norm_grad", import_batch_norm},
    {"batch_norm_inference", import_batch_norm},
    {"batch_norm_training", import_batch_norm},
    {"cholesky", import_cholesky},
    {"convolution", import_convolution},
    {"dot", import_dot},
    {"dot_general", import_dot_general},
    {"dynamic_conv", import_convolution},
    {"einsum", import_einsum},
    {"fft", import_fft},
    {"triangular_solve", import_triangular_solve},
    {"unary_einsum", import_einsum},
};

}  // namespace

DotAttrs dot_axes(const Site& site) {
  return {site.integers("lhs_batching_dimensions"), site.integers("rhs_batching_dimensions"),
          site.integers("lhs_contracting_dimensions"), site.integers("rhs_contracting_dimensions")};
}

Value add_dot(const Site& site, Value lhs, Value rhs, DotAttrs dot, ElementType element) {
  const Dims lhs_free = free_axes(site, lhs, dot.lhs_batch, dot.lhs_contracting);
  const Dims rhs_free = free_axes(site, rhs, dot.rhs_batch, dot.rhs_contracting);
  Dims dims = concatenated(pick(lhs.dims(), concatenated(dot.lhs_batch, lhs_free)), pick(rhs.dims(), rhs_free));
  const Precision precision = precision_of(site);
  dot.keeps_subnormals = precision.keeps_subnormals();
  dot.allows_tf32 = precision.allows_tf32();
  return site.builder
      .add({.op = Op::Dot, .operands = {lhs, rhs}, .types = {{element, std::move(dims)}}, .attributes = std::move(dot)})
      .result();
}

std::span<const NamedRule> linear_algebra_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
