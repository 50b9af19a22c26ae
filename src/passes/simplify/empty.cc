// Rules that remove arrays with no elements, so that later passes and back ends need not handle them.

#include <algorithm>
#include <utility>

#include "passes/simplify/rules.h"

namespace rabbet::passes {
namespace {

// Index vectors of no components become vectors of one zero, which indexes a new first axis of size 1.
Value add_index(Simplifier& s, IndexingAxes& axes, Value indices) {
  for (Dims* operand_axes : {&axes.collapsed, &axes.operand_batching}) {
    for (int64_t& axis : *operand_axes) ++axis;
  }
  axes.collapsed = prepended<int64_t>(0, axes.collapsed);
  axes.indexed = {0};
  return s.integer({indices.element(), replaced(indices.dims(), axes.index_vector, 1)}, 0);
}

Value with_first_axis(Simplifier& s, Value x) { return s.reshape(x, prepended<int64_t>(1, x.dims())); }

Value gather_without_index(Simplifier& s, const Node& node) {
  GatherAttrs attrs = node.attrs<GatherAttrs>();
  const Value indices = add_index(s, attrs.axes, node.operand(1));
  attrs.slice_sizes = prepended<int64_t>(1, attrs.slice_sizes);
  return s.like(node, {with_first_axis(s, node.operand(0)), indices}, node.type().dims, std::move(attrs));
}

Values scatter_without_index(Simplifier& s, const Node& node) {
  const size_t count = node.types.size();
  ScatterAttrs attrs = node.attrs<ScatterAttrs>();
  Values operands = node.operands;
  operands[count] = add_index(s, attrs.axes, operands[count]);
  for (size_t i = 0; i < count; ++i) operands[i] = with_first_axis(s, operands[i]);
  Values results = s.add({.op = Op::Scatter, .operands = operands, .attributes = attrs, .regions = node.regions});
  for (Value& result : results) result = s.reshape(result, node.type().dims);
  return results;
}

// Each result filled with its initial value, which is among the last operands.
Values initial_values(Simplifier& s, const Node& node) {
  Values results(node.operands.end() - std::ssize(node.types), node.operands.end());
  for (Value& result : results) result = s.broadcast(result, node.type().dims);
  return results;
}

// With no input the kernel still meets the padding, and zero times an infinite tap is NaN.
Value convolve_padding(Simplifier& s, const Node& node) {
  ConvolutionAttrs attrs = node.attrs<ConvolutionAttrs>();
  Dims dims = node.operand(0).dims();
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    WindowAxis& axis = attrs.window[i];
    int64_t& extent = dims[attrs.input_spatial[i]];
    if (extent > 0) continue;
    extent = std::exchange(axis.pad_low, 0) + std::exchange(axis.pad_high, 0);
    axis.base_dilation = 1;
  }
  // One narrow float type cannot represent zero, so narrow floats are padded in f32.
  const ElementType element = sum_type(node.type().element);
  const Values operands = {s.splat({element, std::move(dims)}, 0), s.convert(node.operand(1), element)};
  return s.like(node, operands, node.type().dims, std::move(attrs));
}

// The results of a factorisation with no pivots or reflectors. Any that is not empty is the identity, or zero.
Values factor_nothing(Simplifier& s, const Node& node) {
  Values results;
  for (const Type& type : node.types) {
    const auto places = [&](int64_t axis) { return s.iota(type.with(ElementType::S32), type.rank() + axis); };
    if (contains(type.dims, 0)) {
      results.push_back(s.constant(Literal(type)));
    } else if (is(type.element, kInteger)) {
      results.push_back(node.op == Op::Lu && results.size() == 2 ? places(-1) : s.splat(type, 0));
    } else {
      results.push_back(s.convert(s.compare(Comparison::Eq, places(-2), places(-1)), type.element));
    }
  }
  return results;
}

// A ReduceWindow of an empty array still reduces its padding, so it is left for `lower_windows`.
Values replace_empty_operands(Simplifier& s, const Node& node) {
  switch (node.op) {
    case Op::Pad:
    case Op::Reduce:
    case Op::SelectAndScatter: return initial_values(s, node);
    case Op::DynamicUpdateSlice: return {node.operand(0)};
    case Op::Concatenate: {
      Values parts = node.operands;
      std::erase_if(parts, is_empty);
      return {s.concatenate(std::move(parts), axis_of(node.result()))};
    }
    case Op::Gather: return {is_empty(node.operand(0)) ? s.splat(node.type(), 0) : gather_without_index(s, node)};
    case Op::Convolution: return {is_empty(node.operand(1)) ? s.splat(node.type(), 0) : convolve_padding(s, node)};
    case Op::HouseholderProduct: return node.operands.size() == 3 ? Values{node.operand(2)} : factor_nothing(s, node);
    case Op::Lu:
    case Op::TridiagonalSolve:
    case Op::Svd: return factor_nothing(s, node);
    case Op::Dot:
    case Op::Fft: return {s.splat(node.type(), 0)};
    case Op::Scatter:
      if (!is_empty(node.operands.back())) return scatter_without_index(s, node);
      return {node.operands.begin(), node.operands.begin() + std::ssize(node.types)};
    default: return {};
  }
}

}  // namespace

Values remove_empty(Simplifier& s, const Node& node) {
  if (node.op == Op::Constant) return {};
  if (!std::ranges::all_of(node.types, [](const Type& type) { return contains(type.dims, 0); })) {
    return std::ranges::any_of(node.operands, is_empty) ? replace_empty_operands(s, node) : Values{};
  }
  Values constants;
  for (const Type& type : node.types) constants.push_back(s.constant(Literal(type)));
  return constants;
}

}  // namespace rabbet::passes
