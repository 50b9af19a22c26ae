// Rules for the gathers and scatters that vmap and its users write, in which each lane of a batch has its own indices.

#include <algorithm>

#include "passes/simplify/rules.h"

namespace rabbet::passes {
namespace {

constexpr int kMaxScatterChain = 8;

// The axis along which `x` counts from 0, if that is all that it does.
std::optional<int64_t> counted_axis(Value x) {
  if (x.op() == Op::Iota)
    return x.dims()[axis_of(x)] - 1 <= limits_of(x.element()).high ? std::optional(axis_of(x)) : std::nullopt;
  const Dims axes = long_axes(x.dims());
  if (axes.size() != 1) return std::nullopt;
  if (x.op() == Op::Reshape || (x.op() == Op::Broadcast && x->operand(0).type().size() == x.type().size()))
    return counted_axis(x->operand(0)) ? std::optional(axes[0]) : std::nullopt;
  if (x.op() != Op::Constant) return std::nullopt;
  for (int64_t i = 0; i < x.type().size(); ++i) {
    if (integer_at(x->attrs<Literal>(), i) != i) return std::nullopt;
  }
  return axes[0];
}

// Whether `x` is `base` after a few scatters of at most half of it, which nothing else sees.
bool is_scatter_into(const Simplifier& s, Value x, Value base) {
  for (int i = 0; i < kMaxScatterChain && x.op() == Op::Scatter && x->types.size() == 1; ++i) {
    const bool is_small = 2 * x->operand(2).type().size() <= x.type().size();
    if (!is_small || !s.has_one_use(x) || !is(x->operand(1).element(), kSigned)) return false;
    x = x->operand(0);
    if (x == base) return true;
  }
  return false;
}

// Rebroadcasts `mask` from the shape of a scatter's array to that of its indices. Null unless it varies only along
// batching axes.
Value mask_of_indices(Simplifier& s, Value mask, const Node& scatter) {
  const IndexingAxes& axes = scatter.attrs<ScatterAttrs>().axes;
  const std::optional<Spread> spread = spread_of(mask);
  if (!spread || axes.indexed.empty()) return {};
  Dims along;
  for (const int64_t place : positions_in(axes.operand_batching, spread->axes)) {
    if (place == std::ssize(axes.operand_batching)) return {};
    along.push_back(axes.indices_batching[place]);
  }
  return s.broadcast(spread->source, scatter.operand(1).dims(), along);
}

// The scatters from `base` to `x`, but only for the lanes where `mask` is `truth`.
Value masked_scatters(Simplifier& s, Value x, Value base, Value mask, bool truth) {
  if (x == base) return base;
  const Value lanes = mask_of_indices(s, mask, *x.node);
  const Value before = lanes ? masked_scatters(s, x->operand(0), base, mask, truth) : Value{};
  if (!before) return {};
  const Value indices = x->operand(1), outside = s.integer(indices.type(), -1);
  ScatterAttrs attrs = x->attrs<ScatterAttrs>();
  attrs.sorted = false;
  const Value masked = truth ? s.select(lanes, indices, outside) : s.select(lanes, outside, indices);
  return s.like(*x.node, {before, masked, x->operand(2)}, x.dims(), std::move(attrs));
}

}  // namespace

// Turns an index component that is an iota, as in x[arange(n), j], into a batching axis. That shows that different
// lanes never touch the same element.
Value find_batching_axis(Simplifier& s, Value x, Value indices, IndexingAxes& axes) {
  if (indices.op() != Op::Concatenate || axis_of(indices) != axes.index_vector) return {};
  int64_t component = 0;
  for (size_t i = 0; i < indices->operands.size(); component += indices->operand(i++).dims()[axes.index_vector]) {
    const Value part = indices->operand(i);
    const std::optional<int64_t> lanes = part.dims()[axes.index_vector] == 1 ? counted_axis(part) : std::nullopt;
    const int64_t axis = axes.indexed[component];
    if (!lanes || *lanes == axes.index_vector || contains(axes.indices_batching, *lanes) ||
        !contains(axes.collapsed, axis) || part.dims()[*lanes] != x.dims()[axis]) {
      continue;
    }
    const auto place = std::ranges::lower_bound(axes.operand_batching, axis) - axes.operand_batching.begin();
    axes.operand_batching.insert(axes.operand_batching.begin() + place, axis);
    axes.indices_batching.insert(axes.indices_batching.begin() + place, *lanes);
    std::erase(axes.collapsed, axis);
    std::erase(axes.indexed, axis);
    Values rest = indices->operands;
    rest.erase(rest.begin() + static_cast<ptrdiff_t>(i));
    return s.concatenate(std::move(rest), axes.index_vector);
  }
  return {};
}

// select(p, scatter(x, i, u), x) = scatter(x, select(p, i, -1), u), which is in place and writes only what changes.
Value select_within_scatter(Simplifier& s, const Node& select) {
  const Value p = select.operand(0), x = select.operand(1), y = select.operand(2);
  if (is_scatter_into(s, x, y)) return masked_scatters(s, x, y, p, true);
  return is_scatter_into(s, y, x) ? masked_scatters(s, y, x, p, false) : Value{};
}

}  // namespace rabbet::passes
