#include <algorithm>

#include "passes/simplify/rules.h"

// Canonicalises chains of transposes, reshapes and broadcasts. Each ends as a transpose, then a reshape, then a
// broadcast that only adds axes to an array without axes of size 1.

namespace rabbet::passes {
namespace {

constexpr int kMaxTransposedDepth = 4;

// Where each of `axes` of an array of `from` lies once it is reshaped to `to`, if none is split or merged.
std::optional<Dims> surviving_axes(const Dims& axes, const Dims& from, const Dims& to) {
  const Dims from_strides = strides_of(from);
  const Dims to_strides = strides_of(to);
  Dims moved;
  int64_t next = 0;
  for (int64_t axis : axes) {
    while (next < std::ssize(to) && (to[next] != from[axis] || to_strides[next] != from_strides[axis])) ++next;
    if (next == std::ssize(to)) return std::nullopt;
    moved.push_back(next++);
  }
  return moved;
}

// The permutation that `transpose` applies to the axes whose size is not 1.
Dims squeezed_permutation(Value transpose) {
  return positions_in(long_axes(transpose->operand(0).dims()), pick(axes_of(transpose), long_axes(transpose.dims())));
}

// Whether `x` can be made transposed at no cost, looking through at most `depth` elementwise ops.
bool is_free_to_transpose(Simplifier& s, Value x, int depth) {
  if (x.op() == Op::Broadcast || x.op() == Op::Iota || x.op() == Op::Transpose) return true;
  return depth > 0 && has(x.op(), kElementwise) && s.has_one_use(x) &&
         std::ranges::all_of(x->operands, [&](Value operand) { return is_free_to_transpose(s, operand, depth - 1); });
}

}  // namespace

Dims long_axes(const Dims& dims) {
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

Dims squeezed(const Dims& dims) {
  Dims sizes = dims;
  std::erase(sizes, 1);
  return sizes;
}

bool is_unit_reshape(Value x) { return x.op() == Op::Reshape && squeezed(x.dims()) == squeezed(x->operand(0).dims()); }

std::optional<Spread> spread_of(Value x) {
  if ((x.op() != Op::Broadcast && x.op() != Op::Reshape) || contains(x->operand(0).dims(), 1)) return std::nullopt;
  if (x.op() == Op::Broadcast && std::ranges::is_sorted(axes_of(x))) return Spread{x->operand(0), axes_of(x)};
  if (is_unit_reshape(x)) return Spread{x->operand(0), long_axes(x.dims())};
  return std::nullopt;
}

Value simplify_iota(Simplifier& s, const Node& node) {
  return node.type().dims[axis_of(node.result())] == 1 ? s.splat(node.type(), 0) : Value{};
}

Value simplify_broadcast(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  const Dims& dims = node.type().dims;
  const Dims& axes = axes_of(node.result());
  if (contains(x.dims(), 1))
    return s.broadcast(s.reshape(x, squeezed(x.dims())), dims, pick(axes, long_axes(x.dims())));
  if (x.op() == Op::Broadcast) return s.broadcast(x->operand(0), dims, pick(axes, axes_of(x)));
  if (x.op() == Op::Iota) return s.iota(node.type(), axes[axis_of(x)]);
  if (!std::ranges::is_sorted(axes)) {
    Dims sorted = axes;
    std::ranges::sort(sorted);
    return s.broadcast(s.transpose(x, positions_in(axes, sorted)), dims, sorted);
  }
  return x.type().size() == node.type().size() ? s.reshape(x, dims) : Value{};
}

Value simplify_reshape(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  const Dims& dims = node.type().dims;
  if (x.dims() == dims) return x;
  if (x.op() == Op::Reshape) return s.reshape(x->operand(0), dims);
  if (x.op() == Op::Iota) {
    const std::optional<Dims> moved = surviving_axes({axis_of(x)}, x.dims(), dims);
    return moved ? s.iota(node.type(), moved->front()) : Value{};
  }
  if (const std::optional<Spread> spread = spread_of(x)) {
    const std::optional<Dims> moved = surviving_axes(spread->axes, x.dims(), dims);
    return moved ? s.broadcast(spread->source, dims, *moved) : Value{};
  }
  return {};
}

Value simplify_transpose(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  const Dims& dims = node.type().dims;
  const Dims& permutation = axes_of(node.result());
  const Dims moves = squeezed_permutation(node.result());
  if (std::ranges::is_sorted(moves)) return s.reshape(x, dims);
  if (x.op() == Op::Transpose) return s.transpose(x->operand(0), pick(axes_of(x), permutation));
  if (x.op() == Op::Iota) return s.iota(node.type(), inverse_permutation(permutation)[axis_of(x)]);
  if (x.op() == Op::Broadcast) return s.broadcast(x->operand(0), dims, positions_in(permutation, axes_of(x)));
  if (is_unit_reshape(x) && x->operand(0).op() == Op::Transpose) {
    const Value inner = x->operand(0);
    const Value source = s.reshape(inner->operand(0), squeezed(inner->operand(0).dims()));
    return s.reshape(s.transpose(source, pick(squeezed_permutation(inner), moves)), dims);
  }
  if (is_free_to_transpose(s, x, kMaxTransposedDepth)) {
    Values operands;
    for (Value operand : x->operands) operands.push_back(s.transpose(operand, permutation));
    return s.like(*x.node, std::move(operands), dims);
  }
  return transpose_within_product(s, node);
}

Value simplify_reverse(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  const Dims& axes = axes_of(node.result());
  const bool is_twice = x.op() == Op::Reverse;
  Dims flipped;
  for (int64_t axis : long_axes(x.dims())) {
    if (contains(axes, axis) != (is_twice && contains(axes_of(x), axis))) flipped.push_back(axis);
  }
  if (is_twice || flipped != axes || axes.empty()) return s.reverse(is_twice ? x->operand(0) : x, flipped);
  if (x.op() == Op::Iota && !contains(axes, axis_of(x))) return x;
  if (const std::optional<Spread> spread = spread_of(x)) {
    std::erase_if(flipped, [&](int64_t axis) { return !contains(spread->axes, axis); });
    return s.broadcast(s.reverse(spread->source, positions_in(spread->axes, flipped)), x.dims(), spread->axes);
  }
  return {};
}

}  // namespace rabbet::passes
