#include <algorithm>

#include "ir/reducer.h"
#include "passes/simplify/rules.h"

// Gathers and scatters whose indices pick out one block are slices and updates.

namespace rabbet::passes {
namespace {

constexpr int kMaxIndexDepth = 6;
constexpr Range kSteps{-(Wide{1} << 31), Wide{1} << 31};

// Element k is first + k * step, wrapped into its type.
struct Progression {
  Value first;
  Wide step = 0;
};

std::optional<Progression> constant_progression(Simplifier& s, const Literal& literal) {
  const Wide first = integer_at(literal, 0), step = integer_at(literal, 1) - first;
  for (int64_t k = 2, size = literal.type().size(); k < size; ++k) {
    if (integer_at(literal, k) - integer_at(literal, k - 1) != step) return std::nullopt;
  }
  return Progression{s.integer({literal.type().element, {}}, first), step};
}

std::optional<Progression> progression_of(Simplifier& s, Value x, int depth = kMaxIndexDepth) {
  if (depth == 0 || !is(x.element(), kInteger) || long_axes(x.dims()).size() != 1) return std::nullopt;
  const auto operand = [&](size_t i) -> std::optional<Progression> {
    const std::optional<Progression> found = progression_of(s, x->operand(i), depth - 1);
    return found && Range{found->step, found->step}.within(kSteps) ? found : std::nullopt;
  };
  switch (x.op()) {
    case Op::Constant: return constant_progression(s, x->attrs<Literal>());
    case Op::Iota: return Progression{s.integer({x.element(), {}}, 0), x.dims()[axis_of(x)] == 1 ? 0 : 1};
    case Op::Reshape: return operand(0);
    case Op::Broadcast: return x->operand(0).dims().empty() ? Progression{x->operand(0)} : operand(0);
    case Op::Convert: {
      // A narrower type wraps sooner.
      const auto source = bit_width(x->operand(0).element()) >= bit_width(x.element()) ? operand(0) : std::nullopt;
      if (!source) return std::nullopt;
      return Progression{s.convert(source->first, x.element()), source->step};
    }
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply: break;
    default: return std::nullopt;
  }
  const std::optional<Progression> a = operand(0), b = a ? operand(1) : std::nullopt;
  if (!b || (x.op() == Op::Multiply && !splat_of(x->operand(1)))) return std::nullopt;
  const Value first = s.binary(x.op(), a->first, b->first);
  if (x.op() == Op::Multiply) return Progression{first, a->step * s.range_of(b->first).low};
  return Progression{first, x.op() == Op::Add ? a->step + b->step : a->step - b->step};
}

// The elements of the operand that a gather reads or a scatter writes.
struct Block {
  Values starts;
  Dims sizes;
  // Only every `step`th element along `axis` is used, counting from the far end if `step` is negative.
  int64_t axis = 0;
  int64_t step = 1;
  // Transposes the block into the order of the gather's result or the scatter's updates.
  Dims permutation;
};

Block block_at_origin(Simplifier& s, Value indices, const Dims& window) {
  return {.starts = Values(window.size(), s.integer({indices.element(), {}}, 0)),
          .sizes = window,
          .permutation = all_axes(std::ssize(window))};
}

Block block_of_single_index(Simplifier& s, Value indices, const IndexingAxes& axes, const Dims& window) {
  Block block = block_at_origin(s, indices, window);
  const int64_t count = std::ssize(axes.indexed);
  const Value vector = s.reshape(indices, {count});
  for (int64_t i = 0; i < count; ++i) {
    block.starts[axes.indexed[i]] = s.reshape(s.slice(vector, block_at({i}, {1})), {});
  }
  return block;
}

// The block that evenly spaced indices select. All their windows must lie within `x`, as otherwise each would be
// clamped or dropped on its own.
std::optional<Block> block_of_progression(Simplifier& s, Value x, Value indices, const IndexingAxes& axes,
                                          const Dims& window, const Dims& gathered) {
  if (axes.indexed.size() != 1 || !axes.operand_batching.empty() || window[axes.indexed[0]] != 1) return std::nullopt;
  const std::optional<Progression> progression = progression_of(s, indices);
  if (!progression || progression->step == 0) return std::nullopt;
  const auto [first, step] = *progression;
  if (!Range{step, step}.within(splat_of(first) ? kSteps : Range{-1, 1})) return std::nullopt;
  const int64_t axis = axes.indexed[0], count = indices.type().size();
  const Wide distance = step * (count - 1), back = std::min<Wide>(distance, 0), on = std::max<Wide>(distance, 0);
  if (!(s.range_of(first) + Range{back, on}).within({0, last_start(first, x, window, axis)})) return std::nullopt;

  Block block = block_at_origin(s, indices, window);
  block.starts[axis] = s.binary(Op::Add, first, s.integer(first.type(), back));
  block.sizes[axis] = static_cast<int64_t>(on - back) + 1;
  block.axis = axis;
  block.step = static_cast<int64_t>(step);
  // Collapsed axes have size 1, so their place does not matter.
  Dims places(window.size(), -1);
  const Dims window_axes = other_axes(std::ssize(window), axes.collapsed);
  for (size_t i = 0; i < window_axes.size(); ++i) places[window_axes[i]] = axes.window[i];
  for (int64_t place : other_axes(std::ssize(gathered), axes.window)) {
    if (gathered[place] == count) places[axis] = place;
  }
  std::ranges::sort(block.permutation, {}, [&](int64_t i) { return std::pair(places[i], i); });
  return block;
}

// `window` has a size for each axis of `x`, and `gathered` is the shape of the result or the updates.
std::optional<Block> block_of(Simplifier& s, Value x, Value indices, const IndexingAxes& axes, const Dims& window,
                              const Dims& gathered) {
  if (indices.type().size() == std::ssize(axes.indexed)) return block_of_single_index(s, indices, axes, window);
  return block_of_progression(s, x, indices, axes, window, gathered);
}

Value directed(Simplifier& s, Value x, const Block& block) { return block.step < 0 ? s.reverse(x, {block.axis}) : x; }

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

// A dynamic slice clamps its starts as a gather does.
Value simplify_gather(Simplifier& s, const Node& node) {
  const Value x = node.operand(0);
  const Dims& dims = node.type().dims;
  const auto& attrs = node.attrs<GatherAttrs>();
  if (contains(attrs.slice_sizes, 0)) return {};
  if (const Literal* scalar = splat_of(x)) return s.splat(dims, *scalar);
  const std::optional<Block> block = block_of(s, x, node.operand(1), attrs.axes, attrs.slice_sizes, dims);
  if (!block) {
    GatherAttrs batched = {attrs.axes, attrs.slice_sizes};
    const Value rest = find_batching_axis(s, x, node.operand(1), batched.axes);
    return rest ? s.like(node, {x, rest}, dims, std::move(batched)) : Value{};
  }
  Value taken = s.dynamic_slice(x, block->starts, block->sizes);
  if (std::abs(block->step) > 1) {
    SliceAttrs every = block_at(Dims(block->sizes.size(), 0), block->sizes);
    every.strides[block->axis] = std::abs(block->step);
    taken = s.slice(taken, std::move(every));
  }
  return s.reshape(s.transpose(directed(s, taken, *block), block->permutation), dims);
}

// Unlike a dynamic update, a scatter changes nothing if its block does not fit.
Values simplify_scatter(Simplifier& s, const Node& node) {
  const size_t count = node.types.size();
  const int64_t rank = node.type().rank();
  const IndexingAxes& axes = node.attrs<ScatterAttrs>().axes;
  const Dims& update_dims = node.operands.back().dims();
  if (!axes.indexed.empty() && s.range_of(node.operand(count)).high < 0)
    return {node.operands.begin(), node.operands.begin() + static_cast<ptrdiff_t>(count)};
  ScatterAttrs batched = {.axes = axes, .unique = node.attrs<ScatterAttrs>().unique};
  if (const Value rest = find_batching_axis(s, node.operand(0), node.operand(count), batched.axes)) {
    Node scatter = respecified(node, node.operands, node.regions);
    scatter.operands[count] = rest;
    scatter.attributes = std::move(batched);
    return s.add(std::move(scatter));
  }
  Dims window(rank, 1);
  const Dims window_axes = other_axes(rank, concatenated(axes.collapsed, axes.operand_batching));
  for (size_t i = 0; i < window_axes.size(); ++i) window[window_axes[i]] = update_dims[axes.window[i]];
  const std::optional<Block> block = block_of(s, node.operand(0), node.operand(count), axes, window, update_dims);
  if (!block || std::abs(block->step) != 1) return {};
  const Values& starts = block->starts;
  const Dims& sizes = block->sizes;
  const GraphPtr combine = vectorized(*node.regions[0], sizes);
  if (!combine) return {};

  Values blocks(2 * count);
  for (size_t i = 0; i < count; ++i) {
    blocks[i] = s.dynamic_slice(node.operand(i), starts, sizes);
    const Value updates = s.reshape(node.operand(count + 1 + i), pick(sizes, block->permutation));
    blocks[count + i] = directed(s, s.transpose(updates, inverse_permutation(block->permutation)), *block);
  }
  const Value fits = s.broadcast(block_fits(s, node.operand(0), starts, sizes), sizes);
  Values results = s.inline_graph(*combine, blocks);
  for (size_t i = 0; i < count; ++i) {
    results[i] = s.dynamic_update_slice(node.operand(i), s.select(fits, results[i], blocks[i]), starts);
  }
  if (combiner_of(*node.regions[0]) == Op::Add) s.note_scatter_add(results.front());
  return results;
}

}  // namespace rabbet::passes
