#pragma once

#include "ir/builder.h"

// Other ways to spell an op, for the back ends that make loop nests. A node's operands are already `builder`'s.

namespace rabbet::passes {

// Takes the padding and base dilation out of `window`.
PadAttrs take_padding(Window& window);
// The input of a convolution, with the padding and base dilation that this takes out of `attrs`.
Value with_explicit_padding(Builder& builder, Value input, ConvolutionAttrs& attrs);
// Into how many plain convolutions one with a dilated input can be split, so that none of them reads a hole. It is
// 0 if it has no holes, or cannot be split.
int64_t count_phase_convolutions(const Node& convolution);
Value convolve_in_phases(Builder& builder, const Node& convolution);
// As a ReduceWindow that finds the winners, and a Scatter unless the windows stay apart.
Values expand_select_and_scatter(Builder& builder, const Node& node);

// These serve a back end without routines of its own. An FFT becomes products with small matrices.
Values fft_as_products(Builder& builder, const Node& node);
Values lu_as_loop(Builder& builder, const Node& lu);
Values top_k_as_sort(Builder& builder, const Node& node);
Values sort_along_last_axis(Builder& builder, const Node& sort);
// Sorts (keys, positions) along the last axis, by the keys alone.
Values sort_with_positions(Builder& builder, Value keys, Comparison direction);
ElementType position_type(int64_t count);

// `x` with zeros at the end of `axis`, up to `length`.
Value pad_axis(Builder& builder, Value x, int64_t axis, int64_t length);
// `x` with `axis` as two, of which the first has `parts`. What does not divide is left out.
Value cut_axis(Builder& builder, Value x, int64_t axis, int64_t parts);
// These reduce each part of the terms alone, and then combine the parts. A reduction must have a combiner, and a dot is
// cut along its first contracting axis.
Value reduce_in_parts(Builder& builder, const Node& reduce, int64_t axis, int64_t parts);
Value dot_in_parts(Builder& builder, const Node& dot, int64_t parts);
// It is told the dimensions and the axis of a scan, and gives the whole length for one that is to stay whole.
using PartLength = FunctionRef<int64_t(const Dims& dims, int64_t axis)>;
Value scan_in_parts(Builder& builder, const Node& scan, PartLength part_length);

// Where attention's gradient would store scores of `least_bytes` or more, it runs as a loop over blocks of queries that
// recomputes them. So does any attention with a mask and `least_masked_bytes` of scores, to skip the keys that are
// masked. This takes a whole graph. See attention/loop.h.
GraphPtr attend_in_blocks(const GraphPtr& graph, int64_t least_bytes, int64_t least_masked_bytes);

// What the rules below need to know of the core that runs a slice or a tile.
struct Core {
  int64_t vector_bytes = 0;
  int64_t cache_bytes = 0;  // Its own.
};

// Computes the carries that no trip reads only in the last trip.
GraphPtr defer_to_last_trips(const GraphPtr& graph);
// Runs each loop that treats the lanes of a batch alone as a ForAll over slices of it. See batch/loops.cc.
GraphPtr slice_batched_loops(const GraphPtr& graph, const Core& core);
// Skips the costly side of a select where no lane of a slice takes it. See batch/branches.cc.
GraphPtr skip_untaken_branches(const GraphPtr& graph, const Core& core);
// Has a loop over a large stencil take several trips on each tile. See stencil/tiles.cc.
GraphPtr tile_stencils(const GraphPtr& graph, const Core& core);

// Of an operand of a dot.
inline Dims free_axes(Value x, const Dims& batch, const Dims& contracting) {
  return other_axes(x.type().rank(), concatenated(batch, contracting));
}

// An operand of a dot, and the parts that its axes play.
struct DotOperand {
  DotOperand(Value x, const Dims& batch, const Dims& contracting)
      : array(x), batch(batch), free(free_axes(x, batch, contracting)), contracting(contracting) {}

  int64_t size_of(const Dims& axes) const { return product(pick(array.dims(), axes)); }

  Value array;
  Dims batch, free, contracting;
};

}  // namespace rabbet::passes
