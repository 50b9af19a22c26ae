#include <algorithm>

#include "passes/simplify/rules.h"

namespace rabbet::passes {
namespace {

// How many updates in a row a select is moved into.
constexpr int kMaxUpdateChain = 8;

Values starts_of(const Node& node) { return {node.operands.end() - node.type().rank(), node.operands.end()}; }

// Drops the bounds on `start` that are no tighter than those from 0 to `last`, which the op applies itself.
Value unclamped(Simplifier& s, Value start, Wide last) {
  const auto is_loose_floor = [&](Value bound) { return s.range_of(bound).high <= 0; };
  const auto is_loose_ceiling = [&](Value bound) { return s.range_of(bound).low >= last; };
  if (start.op() == Op::Clamp && is_loose_floor(start->operand(0)) && is_loose_ceiling(start->operand(2))) {
    return start->operand(1);
  }
  const bool is_loose = (start.op() == Op::Maximum && is_loose_floor(start->operand(1))) ||
                        (start.op() == Op::Minimum && is_loose_ceiling(start->operand(1)));
  return is_loose ? start->operand(0) : start;
}

// Starts are clamped so that the block fits, and where that leaves one choice they become constants.
Values resolved_starts(Simplifier& s, const Node& node, const Dims& sizes) {
  Values starts = starts_of(node);
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    const Wide last = last_start(starts[axis], node.operand(0), sizes, axis);
    const Range range = s.range_of(starts[axis]);
    const Wide first = std::clamp<Wide>(range.low, 0, last);
    const bool is_resolved = range.is_exact() && range.low == first && starts[axis].op() == Op::Constant;
    if (is_resolved) continue;
    const bool has_one_choice = first == std::clamp<Wide>(range.high, 0, last);
    starts[axis] = has_one_choice ? s.integer(starts[axis].type(), first) : unclamped(s, starts[axis], last);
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

// Rewrites an update that spans all axes but one as a concatenation with the rest of `x`.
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

}  // namespace

Wide last_start(Value start, Value x, const Dims& sizes, size_t axis) {
  return std::min<Wide>(x.dims()[axis] - sizes[axis], limits_of(start.element()).high);
}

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
  if (x.op() == Op::DynamicUpdateSlice && x->operand(1).dims() == update.dims() && starts_of(*x.node) == starts &&
      s.has_one_use(x)) {
    return s.dynamic_update_slice(x->operand(0), update, starts);
  }

  const std::optional<Dims> constants = constant_starts(starts);
  if (!constants) return {};
  if (update.op() == Op::Slice && update->operand(0) == x &&
      update->attrs<SliceAttrs>() == block_at(*constants, update.dims())) {
    return x;
  }
  if (const Value padded = update_as_pad(s, x, update, *constants)) return padded;
  // A larger array is better updated in place.
  return is_tiny(x.type()) ? splice_update(s, x, update, *constants) : Value{};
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

}  // namespace rabbet::passes
