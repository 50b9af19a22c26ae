// Contractions, convolutions, FFTs, factorisations and batch normalisation.

#include <algorithm>

#include "formats/hlo/rules.h"
#include "formats/hlo/spelling.h"
#include "formats/precision.h"

namespace rabbet::formats::hlo {
namespace {

struct DotAlgorithm {
  std::string_view name;
  ElementType operands, accumulator;
  bool is_tf32 = false;
};

// A multi-pass algorithm (x3, x6, x9) approximates the accumulator's precision, so one product in that precision
// satisfies it.
using enum ElementType;
constexpr DotAlgorithm kDotAlgorithms[] = {
    {"dot_any_f8_any_f8_f32", F32, F32}, {"dot_any_f8_any_f8_f32_fast_accum", F32, F32},
    {"dot_f16_f16_f16", F16, F16},       {"dot_f16_f16_f32", F16, F32},
    {"dot_bf16_bf16_bf16", BF16, BF16},  {"dot_bf16_bf16_f32", BF16, F32},
    {"dot_bf16_bf16_f32_x3", F32, F32},  {"dot_bf16_bf16_f32_x6", F32, F32},
    {"dot_bf16_bf16_f32_x9", F32, F32},  {"dot_tf32_tf32_f32", F32, F32, true},
    {"dot_tf32_tf32_f32_x3", F32, F32},  {"dot_f32_f32_f32", F32, F32},
    {"dot_f64_f64_f64", F64, F64},
};

Value add_dot_by_algorithm(const Site& site, std::string_view name, DotAttrs attrs) {
  const auto* algorithm = std::ranges::find(kDotAlgorithms, name, &DotAlgorithm::name);
  if (algorithm == std::end(kDotAlgorithms)) throw site.unimplemented("no support for the algorithm {}", name);
  if (name.starts_with("dot_bf16_bf16_f32_x")) attrs.bf16_passes = name.back() - '0';
  Builder& builder = site.builder;
  Values operands = site.arrays(2);
  for (Value& x : operands) {
    x = builder.convert(builder.convert(x, algorithm->operands), algorithm->accumulator);
    if (!algorithm->is_tf32) continue;
    x = builder.add({.op = Op::ReducePrecision, .operands = {x}, .attributes = PrecisionAttrs{8, 10}}).result();
  }
  return builder.convert(builder.dot(operands[0], operands[1], std::move(attrs)), site.type().element);
}

Precision precision_of(const Site& site) {
  using enum Precision::Algorithm;
  const std::string name = site.get_or<std::string>("algorithm", "unset");
  Precision precision = {.algorithm = name == "unset"                ? None
                                      : name.starts_with("dot_bf16") ? Bf16
                                      : name == "dot_tf32_tf32_f32"  ? SinglePassTf32
                                                                     : Other};
  // HLO numbers the levels as Precision does.
  for (const int64_t level : site.get_or<Dims>("operand_precision"))
    precision.level = std::max(precision.level, static_cast<Precision::Level>(std::clamp<int64_t>(level, 0, 2)));
  return precision;
}

Item import_dot(const Site& site) {
  const Precision precision = precision_of(site);
  DotAttrs attrs = {site.get_or<Dims>("lhs_batch_dims"), site.get_or<Dims>("rhs_batch_dims"),
                    site.get_or<Dims>("lhs_contracting_dims"), site.get_or<Dims>("rhs_contracting_dims"),
                    precision.keeps_subnormals()};
  attrs.allows_tf32 = precision.allows_tf32();
  const std::string algorithm = site.get_or<std::string>("algorithm", "unset");
  if (algorithm != "unset") return add_dot_by_algorithm(site, algorithm, std::move(attrs));
  if (site.source.shape) return import_typed(site, std::move(attrs));
  const Values operands = site.arrays(2);
  return site.builder.dot(operands[0], operands[1], std::move(attrs));
}

Item import_convolution(const Site& site) { return import_typed(site, convolution_of(site)); }

Item import_fft(const Site& site) {
  return import_with(site, FftAttrs{site.choice<FftKind>("fft_type", kFftKinds), site.get<Dims>("fft_length")});
}

Item import_cholesky(const Site& site) {
  return import_with(site, CholeskyAttrs{site.flag("lower"), site.frontend_attribute(kKeepsZerosKey) != nullptr});
}

Item import_triangular_solve(const Site& site) {
  TriangularSolveAttrs attrs = {site.flag("left_side"), site.flag("lower"), site.flag("unit_diagonal")};
  if (site.find<std::string>("transpose_a") != nullptr) {
    attrs.transposition = site.choice<Transposition>("transpose_a", kTranspositions);
  }
  return import_with(site, attrs);
}

Item import_batch_norm(const Site& site) {
  return import_with(
      site, BatchNormAttrs{static_cast<float>(site.get<double>("epsilon")), site.get<int64_t>("feature_index")});
}

constexpr NamedRule kRules[] = {
    {"batch-norm-grad", import_batch_norm},
    {"batch-norm-inference", import_batch_norm},
    {"batch-norm-training", import_batch_norm},
    {"cholesky", import_cholesky},
    {"convolution", import_convolution},
    {"dot", import_dot},
    {"fft", import_fft},
    {"ragged-dot", refuse},
    {"scaled-dot", refuse},
    {"triangular-solve", import_triangular_solve},
};

}  // namespace

ConvolutionAttrs convolution_of(const Site& site) {
  if (site.find<std::string>("sparsity_config") != nullptr) throw site.unimplemented("no support for sparsity");
  const auto& labels = site.get<std::vector<Dims>>("dim_labels");
  const auto spatial = [&](int array) { return Dims(labels[array].begin() + 2, labels[array].end()); };
  const Precision precision = precision_of(site);
  return {.window = site.get_or<Window>("window"),
          .input_batch = labels[0][0],
          .input_feature = labels[0][1],
          .input_spatial = spatial(0),
          .kernel_input = labels[1][0],
          .kernel_output = labels[1][1],
          .kernel_spatial = spatial(1),
          .output_batch = labels[2][0],
          .output_feature = labels[2][1],
          .output_spatial = spatial(2),
          .feature_groups = site.get_or<int64_t>("feature_group_count", 1),
          .batch_groups = site.get_or<int64_t>("batch_group_count", 1),
          .keeps_subnormals = precision.keeps_subnormals(),
          .allows_tf32 = precision.allows_tf32()};
}

std::span<const NamedRule> linear_algebra_rules() { return kRules; }

}  // namespace rabbet::formats::hlo
