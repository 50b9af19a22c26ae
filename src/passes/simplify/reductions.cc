#include <algorithm>

#include "ir/reducer.h"
#include "passes/simplify/rules.h"

namespace rabbet::passes {
namespace {

Value reduce_like(Simplifier& s, const Node& node, Value x, Dims axes) {
  Dims dims = pick(x.dims(), other_axes(x.type().rank(), axes));
  return s.like(node, {x, node.operand(1)}, std::move(dims), AxesAttrs{std::move(axes)});
}

// Each result combines its initial value with one element.
Values reduce_single_elements(Simplifier& s, const Node& node) {
  const Dims& dims = node.type().dims;
  const GraphPtr combine = vectorized(*node.regions[0], dims);
  if (!combine) return {};
  const size_t count = node.types.size();
  Values arguments(2 * count);
  for (size_t i = 0; i < count; ++i) {
    arguments[i] = s.broadcast(node.operand(count + i), dims);
    arguments[count + i] = s.reshape(node.operand(i), dims);
  }
  return s.inline_graph(*combine, arguments);
}

// A product converts its operands itself, so it can take one as it was before a conversion that changed no value.
bool absorb_widening(const Node& product, Value& x) {
  if (x.op() != Op::Convert || !holds_all(x.element(), x->operand(0).element()) ||
      !holds_all(product.type().element, x.element())) {
    return false;
  }
  x = x->operand(0);
  return true;
}

// Reduces the source of a broadcast. Copies along a reduced axis count for nothing under an idempotent op.
Value reduce_before_broadcasting(Simplifier& s, const Node& node, const Spread& spread) {
  const Dims& dims = node.operand(0).dims();
  const std::optional<Op> op = combiner_of(*node.regions[0]);
  const bool is_idempotent = op == Op::And || op == Op::Or || op == Op::Maximum || op == Op::Minimum;
  Dims reduced;
  for (int64_t axis : axes_of(node.result())) {
    if (contains(spread.axes, axis)) {
      reduced.push_back(axis);
    } else if (dims[axis] != 1 && !is_idempotent) {
      return {};
    }
  }
  const Dims source_axes = positions_in(spread.axes, reduced);
  const Dims kept = pick(spread.axes, other_axes(std::ssize(spread.axes), source_axes));
  const Dims result_axes = positions_in(other_axes(std::ssize(dims), axes_of(node.result())), kept);
  return s.broadcast(reduce_like(s, node, spread.source, source_axes), node.type().dims, result_axes);
}

// Reduces the source of a transpose, provided that the elements are still combined in the same order.
Value reduce_before_transposing(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  const int64_t rank = x.type().rank();
  const Dims reduced = pick(axes_of(x), axes_of(node.result()));
  if (!std::ranges::is_sorted(reduced)) return {};
  const Dims kept = pick(axes_of(x), other_axes(rank, axes_of(node.result())));
  return s.transpose(reduce_like(s, node, x->operand(0), reduced), positions_in(other_axes(rank, reduced), kept));
}

Dims free_axes(Value x, const Dims& batch, const Dims& contracting) {
  return other_axes(x.type().rank(), concatenated(batch, contracting));
}

// Takes a dot's operand from before its transposition, unless that would reorder the result's axes.
bool absorb_transpose(Value& x, Dims& batch, Dims& contracting) {
  if (x.op() != Op::Transpose || !std::ranges::is_sorted(pick(axes_of(x), free_axes(x, batch, contracting))))
    return false;
  batch = pick(axes_of(x), batch);
  contracting = pick(axes_of(x), contracting);
  x = x->operand(0);
  return true;
}

// A dot's operand whose contracted axes have size 1, spread over the result. Its free axes start at `first_free`.
Value spread_factor(Simplifier& s, Value x, const Dims& batch, const Dims& contracting, int64_t first_free,
                    const Dims& dims) {
  const Dims kept = other_axes(x.type().rank(), contracting);
  Dims axes;
  for (int64_t axis : kept) axes.push_back(contains(batch, axis) ? positions_in(batch, {axis})[0] : first_free++);
  return s.broadcast(s.reshape(x, pick(x.dims(), kept)), dims, std::move(axes));
}

void renumber(const Dims& numbers, int64_t& first, int64_t& second, Dims& spatial) {
  first = numbers[first];
  second = numbers[second];
  spatial = pick(numbers, spatial);
}

}  // namespace

Values simplify_reduce(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  if (x.type().size() == node.type().size()) return reduce_single_elements(s, node);
  if (node.types.size() != 1) return {};
  Value better;
  if (x.op() == Op::Transpose) better = reduce_before_transposing(s, node);
  if (const std::optional<Spread> spread = spread_of(x)) better = reduce_before_broadcasting(s, node, *spread);
  return better ? Values{better} : Values{};
}

Values simplify_sort(Simplifier&, const Node& node) {
  return node.type().dims[node.attrs<SortAttrs>().axis] == 1 ? node.operands : Values{};
}

Value simplify_dot(Simplifier& s, const Node& node) {
  Value x = node.operand(0), y = node.operand(1);
  DotAttrs dot = node.attrs<DotAttrs>();
  const Dims& dims = node.type().dims;
  if (absorb_transpose(x, dot.lhs_batch, dot.lhs_contracting) ||
      absorb_transpose(y, dot.rhs_batch, dot.rhs_contracting) || absorb_widening(node, x) || absorb_widening(node, y)) {
    return s.like(node, {x, y}, dims, std::move(dot));
  }
  // A dot with one term in each sum is a multiplication. That has to wait until a narrow result has been widened.
  const ElementType element = node.type().element;
  if (is_narrow_float(element) || product(pick(x.dims(), dot.lhs_contracting)) != 1) return {};
  x = s.convert(x, element);
  y = s.convert(y, element);
  const int64_t rhs_free = x.type().rank() - std::ssize(dot.lhs_contracting);
  const Value left = spread_factor(s, x, dot.lhs_batch, dot.lhs_contracting, std::ssize(dot.lhs_batch), dims);
  return s.binary(Op::Multiply, left, spread_factor(s, y, dot.rhs_batch, dot.rhs_contracting, rhs_free, dims));
}

Value simplify_convolution(Simplifier& s, const Node& node) {
  Value x = node.operand(0), kernel = node.operand(1);
  ConvolutionAttrs conv = node.attrs<ConvolutionAttrs>();
  const auto is_spatial = [&](int64_t axis) { return contains(conv.kernel_spatial, axis); };
  if (x.op() == Op::Transpose) {
    renumber(axes_of(x), conv.input_batch, conv.input_feature, conv.input_spatial);
    x = x->operand(0);
  } else if (kernel.op() == Op::Transpose) {
    renumber(axes_of(kernel), conv.kernel_input, conv.kernel_output, conv.kernel_spatial);
    kernel = kernel->operand(0);
  } else if (kernel.op() == Op::Reverse && std::ranges::all_of(axes_of(kernel), is_spatial)) {
    for (int64_t i : positions_in(conv.kernel_spatial, axes_of(kernel)))
      conv.window[i].reversed = !conv.window[i].reversed;
    kernel = kernel->operand(0);
  } else if (!absorb_widening(node, x) && !absorb_widening(node, kernel)) {
    return {};
  }
  return s.like(node, {x, kernel}, node.type().dims, std::move(conv));
}

// Folds a transpose into the dot or convolution that feeds it, if that has no other user.
Value transpose_within_product(Simplifier& s, const Node& transpose) {
  const Value x = transpose.operand(0);
  const Dims& permutation = axes_of(transpose.result());
  if (!s.has_one_use(x)) return {};
  if (x.op() == Op::Convolution) {
    ConvolutionAttrs conv = x->attrs<ConvolutionAttrs>();
    renumber(inverse_permutation(permutation), conv.output_batch, conv.output_feature, conv.output_spatial);
    return s.like(*x.node, x->operands, transpose.type().dims, std::move(conv));
  }
  if (x.op() != Op::Dot) return {};
  // (a b)' = b' a'.
  const auto& dot = x->attrs<DotAttrs>();
  const int64_t rhs_free = x->operand(0).type().rank() - std::ssize(dot.lhs_contracting);
  Dims exchanged = all_axes(x.type().rank());
  std::rotate(exchanged.begin() + std::ssize(dot.lhs_batch), exchanged.begin() + rhs_free, exchanged.end());
  if (permutation != exchanged) return {};
  return s.like(*x.node, {x->operand(1), x->operand(0)}, transpose.type().dims,
                DotAttrs{dot.rhs_batch, dot.lhs_batch, dot.rhs_contracting, dot.lhs_contracting, dot.keeps_subnormals,
                         dot.bf16_passes, dot.allows_tf32});
}

}  // namespace rabbet::passes
