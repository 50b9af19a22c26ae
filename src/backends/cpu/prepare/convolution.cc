#include <algorithm>

#include "backends/cpu/prepare/rules.h"
#include "base/arithmetic.h"
#include "ir/cost.h"
#include "ir/term.h"
#include "passes/rewriting.h"
#include "plan/nest.h"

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

// A kernel's gradient is a convolution with few results, each of which sums over every image and pixel. These are the
// parts that threads can share such a sum in: so many runs of the input features, by so many of the window's rows.
struct Parts {
  int64_t features = 1, rows = 1;
};

// Parts are used only if there are more of them than the tiles that the results alone would make.
Parts parts_of(const Node& node, const plan::Target& target) {
  constexpr int64_t kLeastWork = 1 << 23, kResultsInTile = 256, kLeastTermsInPart = 64;
  const auto& attrs = node.attrs<ConvolutionAttrs>();
  const Type& kernel = node.operand(1).type();
  const int64_t results = node.type().size(), features = kernel.dims[attrs.kernel_input];
  if (target.is_serial || results == 0 || results >= plan::kManyThreads * kResultsInTile || attrs.window.empty())
    return {};
  const int64_t terms = kernel.size() / kernel.dims[attrs.kernel_output];
  if (!is(node.type().element, kFloat | kComplex) || terms < kLeastWork / results) return {};
  const int64_t most = std::clamp<int64_t>(terms / kLeastTermsInPart, 1, 2 * plan::kManyThreads);
  Parts parts;
  if (attrs.feature_groups == 1) parts.features = largest_divisor(features, most);
  const WindowAxis& down = attrs.window.front();
  if (!down.reversed) parts.rows = largest_divisor(down.size, most / parts.features);
  return parts.features * parts.rows * kResultsInTile > results ? parts : Parts();
}

// Each part is a trip of a ForAll, whose slices of the operands stay in the cache. The input must be padded already.
Value convolve_in_parts(Builder& builder, Node node, Parts parts) {
  ConvolutionAttrs attrs = node.attrs<ConvolutionAttrs>();
  WindowAxis& down = attrs.window.front();
  down.size /= parts.rows;
  const int64_t features = node.operand(1).dims()[attrs.kernel_input] / parts.features;
  const int64_t outputs_down = node.type().dims[attrs.output_spatial.front()];

  Builder trip("part");
  const Term number(trip, trip.convert(trip.parameter({ElementType::S32, {}}), ElementType::S64));
  const Term run = number / static_cast<double>(parts.rows),
             row = (number - run * static_cast<double>(parts.rows)) * static_cast<double>(down.size);
  const auto slice = [&](Value whole, int64_t feature_axis, int64_t row_axis, int64_t dilation, int64_t rows) {
    Values starts(whole.type().rank(), number.filled(0));
    Dims sizes = whole.dims();
    starts[feature_axis] = run * static_cast<double>(features);
    sizes[feature_axis] /= parts.features;
    starts[row_axis] = row * static_cast<double>(dilation);
    sizes[row_axis] = rows;
    return trip.dynamic_slice(trip.parameter(whole.type()), starts, sizes);
  };
  const int64_t reach = (outputs_down - 1) * down.stride + (down.size - 1) * down.window_dilation + 1;
  const Value input =
      slice(node.operand(0), attrs.input_feature, attrs.input_spatial.front(), down.window_dilation, reach);
  const Value kernel = slice(node.operand(1), attrs.kernel_input, attrs.kernel_spatial.front(), 1, down.size);
  const Values sums =
      trip.add({.op = Op::Convolution, .operands = {input, kernel}, .types = node.types, .attributes = attrs})
          .results();

  const Type stack = {node.type().element, passes::prepended(parts.features * parts.rows, node.type().dims)};
  const Node& loop = builder.add(
      {.op = Op::ForAll, .operands = std::move(node.operands), .types = {stack}, .regions = {trip.finish(sums)}});
  return builder.reduce(Op::Add, loop.result(), {0});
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

Replacement convolution(Builder& builder, const Node& node, const plan::Target& target) {
  ConvolutionAttrs attrs = node.attrs<ConvolutionAttrs>();
  const Value input = passes::with_explicit_padding(builder, node.operand(0), attrs);
  const Value kernel = with_outputs_last(builder, node.operand(1), node.type(), attrs);
  Node plain = {.op = Op::Convolution, .operands = {input, kernel}, .types = node.types, .attributes = attrs};
  const Parts parts = parts_of(plain, target);
  if (parts.features * parts.rows == 1) return builder.add(std::move(plain)).results();
  return Values{convolve_in_parts(builder, std::move(plain), parts)};
}

}  // namespace rabbet::cpu::rules
