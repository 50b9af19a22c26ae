#include <algorithm>

#include "backends/cuda/prepare/rules.h"
#include "base/arithmetic.h"

namespace rabbet::cuda::rules {
namespace {

// Smaller or thinner products do as well in generated kernels, which also take in the ops around them.
constexpr int64_t kLeastSide = 16;
constexpr double kLeastWork = 1 << 18;
// These many roundings of 2^-24 in a row, and those of adding up the parts, stay within a product's bound of 1e-4.
constexpr int64_t kLongestLibraryChain = 1536;

struct Factor : passes::DotOperand {
  using DotOperand::DotOperand;

  void see_through_transposes() {
    for (; array.op() == Op::Transpose; array = array->operand(0)) {
      for (Dims* axes : {&batch, &free, &contracting}) *axes = pick(array->attrs<AxesAttrs>().axes, *axes);
    }
  }

  // Lays it out as a batch of matrices, and says whether their rows run along the terms.
  bool lay_out(Builder& builder) {
    see_through_transposes();
    if (concatenated(concatenated(batch, contracting), free) == all_axes(array.type().rank())) return false;
    array = builder.transpose(array, concatenated(concatenated(batch, free), contracting));
    return true;
  }
};

Value call_library(Builder& builder, const Type& result, Factor lhs, Factor rhs) {
  Dims parameters = {lhs.size_of(lhs.batch), lhs.size_of(lhs.free), rhs.size_of(rhs.free),
                     lhs.size_of(lhs.contracting)};
  parameters.push_back(lhs.lay_out(builder) ? 0 : 1);
  parameters.push_back(rhs.lay_out(builder) ? 1 : 0);
  return builder
      .add({.op = Op::Routine,
            .operands = {lhs.array, rhs.array},
            .types = {result},
            .attributes = RoutineAttrs{"cublasLtMatmul", std::move(parameters)}})
      .result();
}

// The library multiplies two f16 or two bf16 operands as they are, and sums in f32. Others need the result's type.
ElementType library_operand(const Node& dot) {
  const ElementType element = dot.operand(0).element();
  const bool are_halves = is_narrow_float(element) && bit_width(element) == 16 && dot.operand(1).element() == element;
  return are_halves && dot.type().element == ElementType::F32 ? element : dot.type().element;
}

// The library may add all the terms of a result one after another, so a long product is split along K. The parts run
// as a batch. They take turns where their results would outgrow the operands.
Value call_library_in_parts(Builder& builder, const Node& dot) {
  const auto& attrs = dot.attrs<DotAttrs>();
  const ElementType element = library_operand(dot);
  const Factor lhs(builder.convert(dot.operand(0), element), attrs.lhs_batch, attrs.lhs_contracting);
  const Factor rhs(builder.convert(dot.operand(1), element), attrs.rhs_batch, attrs.rhs_contracting);
  const int64_t terms = lhs.size_of(lhs.contracting), parts = ceil_divide(terms, kLongestLibraryChain);
  if (parts == 1) return call_library(builder, dot.type(), lhs, rhs);

  const int64_t batch = lhs.size_of(lhs.batch), part = ceil_divide(terms, parts);
  const auto matrices = [&](const Factor& factor) {
    const Value ordered =
        builder.transpose(factor.array, concatenated(concatenated(factor.contracting, factor.batch), factor.free));
    const Value flat = builder.reshape(ordered, {terms, batch, factor.size_of(factor.free)});
    return passes::cut_axis(builder, passes::pad_axis(builder, flat, 0, parts * part), 0, parts);
  };
  const Value left = matrices(lhs), right = matrices(rhs);
  const int64_t at_once = std::max<int64_t>((left.type().size() + right.type().size()) / dot.type().size(), 1);
  Value total;
  for (int64_t first = 0; first < parts; first += at_once) {
    const int64_t last = std::min(first + at_once, parts);
    const auto some = [&](Value x) { return Factor(builder.slice_axis(x, 0, first, last), {0, 2}, {1}); };
    const Type partials = {dot.type().element, concatenated(Dims{last - first}, dot.type().dims)};
    const Value sum = builder.reduce(Op::Add, call_library(builder, partials, some(left), some(right)), {0});
    total = total ? builder.binary(Op::Add, total, sum) : sum;
  }
  return total;
}

}  // namespace

Product product_of(const Node& routine) {
  const Dims& parameters = routine.attrs<RoutineAttrs>().parameters;
  return {.operand_element = routine.operand(0).element(),
          .result_element = routine.type().element,
          .batch = parameters[0],
          .m = parameters[1],
          .n = parameters[2],
          .k = parameters[3],
          .lhs_is_transposed = parameters[4] != 0,
          .rhs_is_transposed = parameters[5] != 0};
}

Values dot(Builder& builder, const Node& node, bool has_blas) {
  const auto& attrs = node.attrs<DotAttrs>();
  const Factor lhs(node.operand(0), attrs.lhs_batch, attrs.lhs_contracting);
  const Factor rhs(node.operand(1), attrs.rhs_batch, attrs.rhs_contracting);
  const int64_t results = node.type().size(), terms = lhs.size_of(lhs.contracting);
  const bool is_large = std::min({lhs.size_of(lhs.free), rhs.size_of(rhs.free), terms}) >= kLeastSide &&
                        static_cast<double>(results) * static_cast<double>(terms) >= kLeastWork;
  if (has_blas && is_large && is(node.type().element, kFloat | kComplex)) return {call_library_in_parts(builder, node)};
  if (lhs.contracting.empty()) return unchanged(builder, node);

  const Factor& larger = lhs.array.type().size() >= rhs.array.type().size() ? lhs : rhs;
  const bool is_along_terms = contains(larger.contracting, larger.array.type().rank() - 1);
  const int64_t parts = parts_for_blocks(results, terms, is_along_terms, lhs.array.dims()[lhs.contracting.front()]);
  return parts == 1 ? unchanged(builder, node) : Values{passes::dot_in_parts(builder, node, parts)};
}

Values convolution(Builder& builder, const Node& node) {
  ConvolutionAttrs attrs = node.attrs<ConvolutionAttrs>();
  const Value input = passes::with_explicit_padding(builder, node.operand(0), attrs);
  return builder
      .add({.op = Op::Convolution, .operands = {input, node.operand(1)}, .types = node.types, .attributes = attrs})
      .results();
}

}  // namespace rabbet::cuda::rules
