#include <algorithm>

#include "passes/simplify/rules.h"

namespace rabbet::passes {
namespace {

// Joining concatenations without bound would be quadratic along a chain of them.
constexpr size_t kMaxJoinedParts = 64;

// Along one axis, a slice takes `count` elements.
struct Steps {
  int64_t first = 0;
  int64_t stride = 1;
  int64_t count = 1;

  int64_t last() const { return first + stride * (count - 1); }
};
using Selection = std::vector<Steps>;

Selection selection_of(Value slice) {
  const auto& at = slice->attrs<SliceAttrs>();
  Selection selection;
  for (size_t axis = 0; axis < at.starts.size(); ++axis) {
    const int64_t count = slice.dims()[axis];
    selection.push_back({at.starts[axis], count == 1 ? 1 : at.strides[axis], count});
  }
  return selection;
}

SliceAttrs attrs_of(const Selection& selection) {
  SliceAttrs at;
  for (const Steps& steps : selection) {
    at.starts.push_back(steps.first);
    at.limits.push_back(steps.last() + 1);
    at.strides.push_back(steps.count == 1 ? 1 : steps.stride);
  }
  return at;
}

Value take(Simplifier& s, Value x, const Selection& selection) { return s.slice(x, attrs_of(selection)); }

// What `selection` takes along `axes`, placed at `to` among `rank` axes of size 1.
Selection moved(const Selection& selection, const Dims& axes, const Dims& to, int64_t rank) {
  Selection result(rank);
  for (size_t i = 0; i < axes.size(); ++i) result[to[i]] = selection[axes[i]];
  return result;
}

Value slice_of_slice(Simplifier& s, Value x, Selection selection) {
  const Selection inner = selection_of(x);
  for (size_t axis = 0; axis < inner.size(); ++axis) {
    selection[axis].first = inner[axis].first + inner[axis].stride * selection[axis].first;
    selection[axis].stride *= inner[axis].stride;
  }
  return take(s, x->operand(0), selection);
}

// Applies only if the slice lies within one part, or takes a few whole parts. Otherwise it would make a new array of
// slices.
Value slice_of_concatenate(Simplifier& s, Value x, Selection selection, const Dims& dims) {
  const int64_t axis = axis_of(x);
  const Steps steps = selection[axis];
  const Dims& seams = s.seams_of(x);
  const size_t first = std::ranges::upper_bound(seams, steps.first) - seams.begin() - 1;
  const size_t end = std::ranges::upper_bound(seams, steps.last()) - seams.begin();
  if (end == first + 1) {
    selection[axis].first -= seams[first];
    return take(s, x->operand(first), selection);
  }
  const bool takes_whole_parts =
      seams[end] - seams[first] == steps.count && replaced(dims, axis, seams.back()) == x.dims();
  if (!takes_whole_parts || end - first > kMaxJoinedParts) return {};
  const auto parts = std::span(x->operands).subspan(first, end - first);
  return s.concatenate({parts.begin(), parts.end()}, axis);
}

// Applies only if the slice takes nothing but padding, or no padding.
Value slice_of_pad(Simplifier& s, Value x, Selection selection, const Dims& dims) {
  const auto& pad = x->attrs<PadAttrs>();
  bool is_inside = true;
  for (size_t axis = 0; axis < selection.size(); ++axis) {
    Steps& steps = selection[axis];
    const int64_t spacing = x->operand(0).dims()[axis] == 1 ? 1 : pad.interior[axis] + 1;
    const int64_t last = (x->operand(0).dims()[axis] - 1) * spacing;
    steps.first -= pad.low[axis];
    const bool keeps_phase = steps.count == 1 || steps.stride % spacing == 0;
    if (steps.last() < 0 || steps.first > last || (keeps_phase && steps.first % spacing != 0)) {
      return s.broadcast(x->operand(1), dims);
    }
    is_inside = is_inside && keeps_phase && steps.first >= 0 && steps.last() <= last;
    steps.first /= spacing;
    steps.stride /= spacing;
  }
  return is_inside ? take(s, x->operand(0), selection) : Value{};
}

Value slice_of_iota(Simplifier& s, Value x, const Selection& selection, const Type& type) {
  const Steps steps = selection[axis_of(x)];
  if (steps.first == 0 && steps.stride == 1) return s.iota(type, axis_of(x));
  if (!is(type.element, kInteger) || steps.last() > limits_of(type.element).high) return {};
  const Value scaled = s.binary(Op::Multiply, s.iota(type, axis_of(x)), s.integer(type, steps.stride));
  return s.binary(Op::Add, scaled, s.integer(type, steps.first));
}

// Applies only if the reshape just adds or drops axes of size 1, or the slice takes one element.
Value slice_of_reshape(Simplifier& s, Value x, const Selection& selection, const Dims& dims) {
  const Value source = x->operand(0);
  const int64_t rank = source.type().rank();
  if (is_unit_reshape(x)) {
    return s.reshape(take(s, source, moved(selection, long_axes(x.dims()), long_axes(source.dims()), rank)), dims);
  }
  if (product(dims) != 1) return {};
  int64_t offset = 0;
  for (size_t axis = 0; axis < selection.size(); ++axis) offset = offset * x.dims()[axis] + selection[axis].first;
  Selection element(rank);
  for (int64_t axis = rank - 1; axis >= 0; offset /= source.dims()[axis--])
    element[axis].first = offset % source.dims()[axis];
  return s.reshape(take(s, source, element), dims);
}

// Applies only if the slice takes one element along each reversed axis.
Value slice_of_reverse(Simplifier& s, Value x, Selection selection) {
  for (int64_t axis : axes_of(x)) {
    if (selection[axis].count != 1) return {};
    selection[axis].first = x.dims()[axis] - 1 - selection[axis].first;
  }
  return take(s, x->operand(0), selection);
}

// Applies only if the slice lies within the update. Reading the older array instead could force a copy of that array.
Value slice_of_update(Simplifier& s, Value x, Selection selection) {
  const Value update = x->operand(1);
  // Reading a large update again afterwards could force a copy too, if the update was computed from that array.
  if (!is_tiny(update.type()) && !s.has_one_use(x)) return {};
  for (size_t axis = 0; axis < selection.size(); ++axis) {
    const Range start = s.range_of(x->operand(axis + 2));
    const int64_t size = update.dims()[axis];
    if (!start.is_exact()) return {};
    selection[axis].first -= static_cast<int64_t>(std::clamp<Wide>(start.low, 0, x.dims()[axis] - size));
    if (selection[axis].first < 0 || selection[axis].last() >= size) return {};
  }
  return take(s, update, selection);
}

// One slice for two that follow each other along `axis`.
Value join_slices(Simplifier& s, Value first, Value second, int64_t axis) {
  if (first.op() != Op::Slice || second.op() != Op::Slice || first->operand(0) != second->operand(0)) return {};
  Selection joined = selection_of(first);
  Selection next = joined;
  next[axis] = {joined[axis].last() + 1, 1, second.dims()[axis]};
  if (joined[axis].stride != 1 || attrs_of(next) != second->attrs<SliceAttrs>()) return {};
  joined[axis].count += next[axis].count;
  return take(s, first->operand(0), joined);
}

// One part for two that follow each other along `axis`.
Value join(Simplifier& s, Value first, Value second, int64_t axis) {
  if (!are_equal_splats(first, second)) return join_slices(s, first, second, axis);
  return s.splat(replaced(first.dims(), axis, first.dims()[axis] + second.dims()[axis]), *splat_of(first));
}

bool all_zero(const Dims& numbers) { return std::ranges::count(numbers, 0) == std::ssize(numbers); }

}  // namespace

bool only_adds_edges(const PadAttrs& pad) {
  const auto is_negative = [](int64_t amount) { return amount < 0; };
  return all_zero(pad.interior) && std::ranges::none_of(pad.low, is_negative) &&
         std::ranges::none_of(pad.high, is_negative);
}

std::optional<int64_t> only_differing_axis(const Dims& first, const Dims& second) {
  const int64_t axis = std::ranges::mismatch(first, second).in1 - first.begin();
  return axis < std::ssize(first) && replaced(first, axis, second[axis]) == second ? std::optional(axis) : std::nullopt;
}

SliceAttrs block_at(Dims starts, const Dims& sizes) {
  Dims limits = sizes;
  for (size_t axis = 0; axis < limits.size(); ++axis) limits[axis] += starts[axis];
  return {std::move(starts), std::move(limits), Dims(sizes.size(), 1)};
}

Value simplify_slice(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  const Dims& dims = node.type().dims;
  if (x.dims() == dims) return x;
  const Selection selection = selection_of(node.result());
  switch (x.op()) {
    case Op::Slice: return slice_of_slice(s, x, selection);
    case Op::Concatenate: return slice_of_concatenate(s, x, selection, dims);
    case Op::Pad: return slice_of_pad(s, x, selection, dims);
    case Op::Iota: return slice_of_iota(s, x, selection, node.type());
    case Op::Reshape: return slice_of_reshape(s, x, selection, dims);
    case Op::Reverse: return slice_of_reverse(s, x, selection);
    case Op::DynamicUpdateSlice: return slice_of_update(s, x, selection);
    case Op::Transpose: {
      // The rule applies only if the slice leaves nothing to transpose.
      if (!std::ranges::is_sorted(pick(axes_of(x), long_axes(dims)))) return {};
      const int64_t rank = x.type().rank();
      return s.reshape(take(s, x->operand(0), moved(selection, all_axes(rank), axes_of(x), rank)), dims);
    }
    default: break;
  }
  const std::optional<Spread> spread = spread_of(x);
  if (!spread) return {};
  const int64_t rank = std::ssize(spread->axes);
  return s.broadcast(take(s, spread->source, moved(selection, spread->axes, all_axes(rank), rank)), dims, spread->axes);
}

Value simplify_pad(Simplifier& s, const Node& node) {
  const Value x = node.operand(0), padding = node.operand(1);
  const Dims& dims = node.type().dims;
  PadAttrs pad = node.attrs<PadAttrs>();
  if (are_equal_splats(x, padding)) return s.broadcast(padding, dims);

  const auto is_positive = [](int64_t amount) { return amount > 0; };
  if (all_zero(pad.interior) && std::ranges::none_of(pad.low, is_positive) &&
      std::ranges::none_of(pad.high, is_positive)) {
    for (int64_t& low : pad.low) low = -low;
    return s.slice(x, block_at(pad.low, dims));
  }
  if (x.op() != Op::Pad || x->operand(1) != padding || !only_adds_edges(pad) || !only_adds_edges(x->attrs<PadAttrs>()))
    return {};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    pad.low[axis] += x->attrs<PadAttrs>().low[axis];
    pad.high[axis] += x->attrs<PadAttrs>().high[axis];
  }
  return s.pad(x->operand(0), padding, std::move(pad));
}

Value simplify_concatenate(Simplifier& s, const Node& node) {
  const int64_t axis = axis_of(node.result());
  const Value first = node.operand(0);
  if (node.operands.size() == 1) return first;
  if (first.dims()[axis] == 1 && std::ranges::count(node.operands, first) == std::ssize(node.operands)) {
    return s.broadcast(first, node.type().dims, all_axes(node.type().rank()));
  }
  Values parts;
  const auto append = [&](Value part) {
    const Value joined = parts.empty() ? Value{} : join(s, parts.back(), part, axis);
    if (joined) parts.pop_back();
    parts.push_back(joined ? joined : part);
  };
  for (Value part : node.operands) {
    const bool is_nested = part.op() == Op::Concatenate && axis_of(part) == axis;
    if (is_nested && parts.size() + part->operands.size() + node.operands.size() <= kMaxJoinedParts) {
      std::ranges::for_each(part->operands, append);
    } else {
      append(part);
    }
  }
  return parts == node.operands ? Value{} : s.concatenate(std::move(parts), axis);
}

}  // namespace rabbet::passes
