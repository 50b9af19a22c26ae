#include <algorithm>

#include "passes/simplify/rules.h"

namespace rabbet::passes {
namespace {

// How many updates in a row a select is moved into.
constexpr int kMaxUpdateChain = 8;

Values starts_of(const Node& node) { return {node.operands.end() - node.type().rank(), node.operands.end()}; }

// The last start at which a block of `sizes` fits along `axis` of `x`, as far as the type of `start` can say it.
Wide last_start(Value start, Value x, const Dims& sizes, size_t axis) {
  return std::min<Wide>(x.dims()[axis] - sizes[axis], limits_of(start.element()).high);
}

// Starts are clamped so that the block fits, and where that leaves one choice they become constants.
Values resolved_starts(Simplifier& s, const Node& node, const Dims& sizes) {
  Values starts = starts_of(node);
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    const Wide last = last_start(starts[axis], node.operand(0), sizes, axis);
    const Range range = s.range_of(starts[axis]);
    const Wide first = std::clamp<Wide>(range.low, 0, last);
    const bool is_resolved = range.is_exact() && range.low == first && starts[axis].op() == Op::Constant;
    if (!is_resolved && first == std::clamp<Wide>(range.high, 0, last))
      starts[axis] = s.integer(starts[axis].type(), first);
  }
  return starts;
}

std::optional<Dims> constant_starts(const Values& starts) {
  Dims numbers;
  for (Value start : starts) {
    if (start.op() != Op::Constant) return std::nullopt;
    numbers.push_back(start->attrs<Literal>().integer(0));
  }
  return numbers;
}

Values pick_starts(const Values& starts, const Dims& axes) {
  Values picked;
  for (int64_t axis : axes) picked.push_back(starts[axis]);
  return picked;
}

Value dynamic_slice_of_iota(Simplifier& s, Value x, const Values& starts, const Type& type) {
  const int64_t axis = axis_of(x);
  if (!is(type.element, kInteger) || x.dims()[axis] - 1 > limits_of(type.element).high) return {};
  const Value start = starts[axis];
  const Value last = s.integer(start.type(), last_start(start, x, type.dims, axis));
  const Value first = s.binary(Op::Minimum, s.binary(Op::Maximum, start, s.integer(start.type(), 0)), last);
  return s.binary(Op::Add, s.iota(type, axis), s.broadcast(s.convert(first, type.element), type.dims));
}

// An update that spans all axes but one, as a concatenation with what it leaves of `x`.
Value splice_update(Simplifier& s, Value x, Value update, const Dims& starts) {
  const std::optional<int64_t> partial_axis = only_differing_axis(x.dims(), update.dims());
  if (!partial_axis) return {};
  const int64_t axis = *partial_axis;
  const int64_t end = starts[axis] + update.dims()[axis];
  const auto part = [&](int64_t from, int64_t to) {
    return s.slice(x, block_at(replaced(starts, axis, from), replaced(x.dims(), axis, to - from)));
  };
  return s.concatenate({part(0, starts[axis]), update, part(end, x.dims()[axis])}, axis);
}

// Whether `x` is `base` after a few updates of at most half of it.
bool is_update_of(Value x, Value base) {
  for (int i = 0; i < kMaxUpdateChain && x.op() == Op::DynamicUpdateSlice; ++i) {
    if (2 * x->operand(1).type().size() > x.type().size()) return false;
    x = x->operand(0);
    if (x == base) return true;
  }
  return false;
}

// The starts along each of `rank` axes, if `indices` is a single index vector.
std::optional<Values> single_index(Simplifier& s, Value indices, const IndexingAxes& axes, int64_t rank) {
  const int64_t count = std::ssize(axes.indexed);
  if (indices.type().size() != count) return std::nullopt;
  const Value vector = s.reshape(indices, {count});
  Values starts(rank, s.integer({indices.element(), {}}, 0));
  for (int64_t i = 0; i < count; ++i) starts[axes.indexed[i]] = s.reshape(s.slice(vector, block_at({i}, {1})), {});
  return starts;
}

Value block_fits(Simplifier& s, Value x, const Values& starts, const Dims& sizes) {
  Value fits = s.integer({ElementType::Pred, {}}, 1);
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    const Value start = starts[axis];
    const Value last = s.integer(start.type(), last_start(start, x, sizes, axis));
    fits = s.binary(Op::And, fits, s.compare(Comparison::Ge, start, s.integer(start.type(), 0)));
    fits = s.binary(Op::And, fits, s.compare(Comparison::Le, start, last));
  }
  return fits;
}

}  // namespace

Value simplify_dynamic_slice(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  const Dims& sizes = node.type().dims;
  const Values starts = resolved_starts(s, node, sizes);
  if (std::optional<Dims> constants = constant_starts(starts))
    return s.slice(x, block_at(std::move(*constants), sizes));
  if (starts != starts_of(node)) return s.dynamic_slice(x, starts, sizes);

  if (x.op() == Op::DynamicUpdateSlice && x->operand(1).dims() == sizes && starts_of(*x.node) == starts)
    return x->operand(1);
  if (x.op() == Op::Iota) return dynamic_slice_of_iota(s, x, starts, node.type());
  if (const std::optional<Spread> spread = spread_of(x)) {
    const Dims& axes = spread->axes;
    return s.broadcast(s.dynamic_slice(spread->source, pick_starts(starts, axes), pick(sizes, axes)), sizes, axes);
  }
  return {};
}

Value simplify_dynamic_update_slice(Simplifier& s, const Node& node) {
  const Value x = node.operand(0), update = node.operand(1);
  if (update.dims() == x.dims()) return update;
  if (are_equal_splats(x, update)) return x;
  const Values starts = resolved_starts(s, node, update.dims());
  if (starts != starts_of(node)) return s.dynamic_update_slice(x, update, starts);
  if (update.op() == Op::DynamicSlice && update->operand(0) == x && starts_of(*update.node) == starts) return x;

  const std::optional<Dims> constants = constant_starts(starts);
  if (!constants) return {};
  if (update.op() == Op::Slice && update->operand(0) == x &&
      update->attrs<SliceAttrs>() == block_at(*constants, update.dims())) {
    return x;
  }
  // A larger array is better updated in place.
  return x.type().size() <= kTinyArray ? splice_update(s, x, update, *constants) : Value{};
}

// select(p, update(x, u, i), x) = update(x, select(p[i], u, x[i]), i), which touches only the block and is in place.
Value select_within_update(Simplifier& s, const Node& select) {
  const Value p = select.operand(0), x = select.operand(1), y = select.operand(2);
  const bool updates_if_true = is_update_of(x, y);
  if (!updates_if_true && !is_update_of(y, x)) return {};
  const Node& update = updates_if_true ? *x.node : *y.node;
  const auto choose = [&](Value where, Value updated, Value kept) {
    return updates_if_true ? s.select(where, updated, kept) : s.select(where, kept, updated);
  };
  const Values starts = starts_of(update);
  const Dims& sizes = update.operand(1).dims();
  const Value before = choose(p, update.operand(0), updates_if_true ? y : x);
  const Value block =
      choose(s.dynamic_slice(p, starts, sizes), update.operand(1), s.dynamic_slice(before, starts, sizes));
  return s.dynamic_update_slice(before, block, starts);
}

// With one index vector it is a dynamic slice, which clamps its starts in the same way.
Value simplify_gather(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  const auto& attrs = node.attrs<GatherAttrs>();
  if (contains(attrs.slice_sizes, 0)) return {};
  if (const Literal* scalar = splat_of(x)) return s.splat(node.type().dims, *scalar);
  const std::optional<Values> starts = single_index(s, node.operand(1), attrs.axes, x.type().rank());
  return starts ? s.reshape(s.dynamic_slice(x, *starts, attrs.slice_sizes), node.type().dims) : Value{};
}

// With one index vector it is a dynamic update, but one that changes nothing if the block does not fit.
Values simplify_scatter(Simplifier& s, const Node& node) {
  const size_t count = node.types.size();
  const int64_t rank = node.type().rank();
  const IndexingAxes& axes = node.attrs<ScatterAttrs>().axes;
  const std::optional<Values> starts = single_index(s, node.operand(count), axes, rank);
  if (!starts) return {};
  Dims sizes(rank, 1);
  const Dims window_axes = other_axes(rank, concatenated(axes.collapsed, axes.operand_batching));
  for (size_t i = 0; i < window_axes.size(); ++i) sizes[window_axes[i]] = node.operands.back().dims()[axes.window[i]];
  const GraphPtr combine = vectorized(*node.regions[0], sizes);
  if (!combine) return {};

  Values blocks(2 * count);
  for (size_t i = 0; i < count; ++i) {
    blocks[i] = s.dynamic_slice(node.operand(i), *starts, sizes);
    blocks[count + i] = s.reshape(node.operand(count + 1 + i), sizes);
  }
  const Value fits = s.broadcast(block_fits(s, node.operand(0), *starts, sizes), sizes);
  Values results = s.inline_graph(*combine, blocks);
  for (size_t i = 0; i < count; ++i) {
    results[i] = s.dynamic_update_slice(node.operand(i), s.select(fits, results[i], blocks[i]), *starts);
  }
  return results;
}

}  // namespace rabbet::passes
