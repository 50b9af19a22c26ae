// Rules for the ops that read or write padded arrays at offsets that are known only at run time.

#include <algorithm>

#include "formats/bounded/padded.h"
#include "ir/reducer.h"

namespace rabbet::formats::bounded {
namespace {

using enum ElementType;

// The greatest start at which a slice of `length` fits in the axis's dynamic size, or 0 if it never fits.
Term last_start(Builder& builder, const Padded& x, int64_t axis, Term length) {
  return (size_of(builder, x, axis) - length).apply(Op::Maximum, number(builder, 0));
}

// Converts `index` to a 64-bit type, which holds both any index and any size.
Term widened(Builder& builder, Value index) {
  return Term(builder, index).to(is(index.element(), kUnsigned) ? U64 : S64);
}

Term at_most(Term index, Term limit) { return index.apply(Op::Minimum, limit.to(index.element())); }

// The axes of the operand that the windows of a gather or a scatter lie along.
Dims windowed_axes(const IndexingAxes& axes, Value operand) {
  return other_axes(operand.type().rank(), concatenated(axes.collapsed, axes.operand_batching));
}

// The axes of the indices, other than the index vector's. The indices are operand `i`.
Dims batch_axes(const Site& site, const IndexingAxes& axes, size_t i) {
  const int64_t rank = site.operands[i].array.type().rank();
  if (axes.index_vector == rank) return all_axes(rank);
  site.require_full(i, {axes.index_vector});
  return other_axes(rank, Dims{axes.index_vector});
}

// A gather clamps its indices to the operand's bounds, which could read padding. This clamps them to the dynamic sizes.
Value clamped_indices(const Site& site, const GatherAttrs& attrs) {
  Builder& builder = site.builder;
  const Padded& x = site.operands[0];
  const Value indices = site.operands[1].array;
  const auto& [indexed, vector] = std::pair(attrs.axes.indexed, attrs.axes.index_vector);
  if (std::ranges::none_of(indexed, [&](int64_t axis) { return bool(x.sizes[axis]); })) return indices;
  Values limits;
  for (const int64_t axis : indexed) {
    limits.push_back(last_start(builder, x, axis, number(builder, attrs.slice_sizes[axis])).reshaped({1}));
  }
  const Term limit(builder, builder.concatenate(limits, 0));
  return at_most(widened(builder, indices), vector < indices.type().rank()
                                                ? limit.broadcast(indices.dims(), {vector})
                                                : limit.reshaped({}).broadcast(indices.dims()));
}

}  // namespace

// Each operand is written where the real elements of the earlier ones end, and so overwrites their padding.
PaddedList pad_concatenate(Site& site) {
  Builder& builder = site.builder;
  const int64_t axis = site.node.attrs<AxisAttrs>().axis;
  PaddedList results = site.copy(site.common_sizes(site.operands.size()));
  Padded& joined = results.front();
  if (!joined.sizes[axis]) return results;
  Values starts(joined.sizes.size(), number(builder, 0));
  bool has_gap = false;
  for (const Padded& part : site.operands) {
    if (has_gap) joined.array = builder.dynamic_update_slice(joined.array, part.array, starts);
    has_gap |= bool(part.sizes[axis]);
    starts[axis] = builder.binary(Op::Add, starts[axis], size_of(builder, part, axis));
  }
  joined.sizes[axis] = starts[axis];
  return results;
}

// As in XLA, an axis stays dynamic only if the slice takes all of it. A slice of one element is clamped to the dynamic
// size, but a longer one may run into the padding.
PaddedList pad_dynamic_slice(Site& site) {
  const Padded x = site.operands[0];
  Values sizes = x.sizes;
  for (const int64_t axis : x.dynamic_axes()) {
    const int64_t length = site.node.type().dims[axis];
    if (length != x.array.dims()[axis]) sizes[axis] = {};
    if (length != 1) continue;
    Value& start = site.operands[axis + 1].array;
    const Term limit = last_start(site.builder, x, axis, number(site.builder, 1));
    start = at_most(widened(site.builder, start), limit).to(start.element());
  }
  return site.copy(sizes);
}

// Where the update is padding, the operand keeps its elements. The operand is first extended, so that the update's
// padding can overhang its end without the start being clamped.
PaddedList pad_dynamic_update_slice(Site& site) {
  Builder& builder = site.builder;
  const Padded &x = site.operands[0], &update = site.operands[1];
  const Dims &dims = x.array.dims(), &lengths = update.array.dims(), zeros(dims.size(), 0);
  PadAttrs room = {zeros, zeros, zeros};
  Values starts, sizes = x.sizes;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    const Term limit = size_of(builder, Padded::full(x.array), axis) - size_of(builder, update, axis);
    starts.push_back(at_most(widened(builder, site.operands[axis + 2].array), limit));
    if (!update.sizes[axis]) continue;
    room.high[axis] = lengths[axis];
    // An update that spans the whole axis sets its size. This is XLA's rule, on which TensorFlow's lists rely.
    if (lengths[axis] == dims[axis]) sizes[axis] = update.sizes[axis];
  }
  const Value padded = builder.pad(x.array, builder.splat({x.array.element(), {}}, 0), std::move(room));
  const Padded is_written = {builder.splat({Pred, lengths}, 1), update.sizes};
  const Value merged = builder.select(masked_with_zeros(builder, is_written, update.dynamic_axes()), update.array,
                                      builder.dynamic_slice(padded, starts, lengths));
  return {{builder.slice(builder.dynamic_update_slice(padded, merged, starts), zeros, dims), sizes}};
}

PaddedList pad_gather(Site& site) {
  GatherAttrs attrs = site.node.attrs<GatherAttrs>();
  const IndexingAxes& axes = attrs.axes;
  const Padded& x = site.operands[0];
  Values batch_sizes = site.operands[1].sizes, sizes(site.node.type().rank());
  for (size_t i = 0; i < axes.operand_batching.size(); ++i) {
    Value& size = batch_sizes[axes.indices_batching[i]];
    size = common_size(site.builder, size, x.sizes[axes.operand_batching[i]]);
  }
  const Dims batch = batch_axes(site, axes, 1), placed = other_axes(std::ssize(sizes), axes.window);
  for (size_t i = 0; i < batch.size(); ++i) sizes[placed[i]] = batch_sizes[batch[i]];
  const Dims windowed = windowed_axes(axes, x.array);
  for (size_t i = 0; i < windowed.size(); ++i) {
    if (attrs.slice_sizes[windowed[i]] == x.array.dims()[windowed[i]]) sizes[axes.window[i]] = x.sizes[windowed[i]];
  }
  attrs.sorted = false;
  const Values operands = {x.array, clamped_indices(site, attrs)};
  return {{site.builder.add({.op = Op::Gather, .operands = operands, .attributes = attrs}).result(), sizes}};
}

// The updates that are padding get an index that is out of bounds, and so are dropped.
PaddedList pad_scatter(Site& site) {
  Builder& builder = site.builder;
  const IndexingAxes& axes = site.node.attrs<ScatterAttrs>().axes;
  const size_t count = site.node.types.size();
  const Values sizes = site.common_sizes(count);
  Padded& indices = site.operands[count];
  const Dims batch = batch_axes(site, axes, count), windowed = windowed_axes(axes, site.operands[0].array);
  for (size_t k = count + 1; k < site.operands.size(); ++k) {
    const Padded& updates = site.operands[k];
    const Dims placed = other_axes(std::ssize(updates.sizes), axes.window);
    for (size_t i = 0; i < batch.size(); ++i) {
      indices.sizes[batch[i]] = common_size(builder, indices.sizes[batch[i]], updates.sizes[placed[i]]);
    }
    // The padding of an update window must land on the operand's padding, or the dynamic size is refused.
    for (size_t i = 0; i < windowed.size(); ++i) {
      const bool is_whole = updates.array.dims()[axes.window[i]] == site.node.type().dims[windowed[i]];
      if (!is_whole || !sizes[windowed[i]] || contains(axes.indexed, windowed[i]))
        site.require_full(k, {axes.window[i]});
    }
  }
  if (axes.indexed.empty()) site.require_full(count, batch);
  if (indices.array.element() != S32) indices.array = builder.convert(indices.array, S64);
  indices.array = masked(builder, indices, batch, builder.constant(*identity_of(Op::Maximum, indices.array.element())));

  PaddedList results;
  Node scatter = {
      .op = Op::Scatter, .operands = site.arrays(), .attributes = ScatterAttrs{axes}, .regions = site.regions};
  for (const Value result : builder.add(std::move(scatter)).results()) results.push_back({result, sizes});
  return results;
}

}  // namespace rabbet::formats::bounded
