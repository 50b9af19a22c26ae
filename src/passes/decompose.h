#pragma once

#include "ir/builder.h"

// Lowerings of an op to other ops, which the back ends that make loop nests apply where they pay. The operands of a
// node that is passed in must already belong to `builder`.

namespace rabbet::passes {

// Takes the padding and base dilation out of `window`.
PadAttrs take_padding(Window& window);
// Pads and dilates a convolution's input explicitly, and removes that padding and base dilation from `attrs`.
Value with_explicit_padding(Builder& builder, Value input, ConvolutionAttrs& attrs);
// A transposed convolution, whose input is dilated with zeros, can be split into plain ones that skip those zeros
// (decompose/phases.cc). The first function counts them, or gives 0 if there are no such zeros or it cannot be split.
int64_t count_phase_convolutions(const Node& convolution);
Value convolve_in_phases(Builder& builder, const Node& convolution);
// im2col: lowers a convolution to a Dot of its kernel with its input's patches. The patches are a view of what `hold`
// returns for the padded input.
Value convolve_by_patches(Builder& builder, const Node& convolution, FunctionRef<Value(Value input)> hold);
// Lowers SelectAndScatter to a ReduceWindow that finds each window's selected element. If an element is in at most
// `most_covering` windows, it then checks each of them, elementwise. Otherwise a Scatter follows.
Values expand_select_and_scatter(Builder& builder, const Node& node, int64_t most_covering = 1);

// Lowers an Fft of any kind to `transform`, which is to give the unscaled complex transform over the same axes.
Values fft_as_complex(Builder& builder, const Node& node, FunctionRef<Value(Value x, bool inverse)> transform);
// These serve a back end without routines of its own. An FFT becomes products with small matrices.
Values fft_as_products(Builder& builder, const Node& node);
Values top_k_as_sort(Builder& builder, const Node& node);
Values sort_along_last_axis(Builder& builder, const Node& sort);

// `x` with zeros at the end of `axis`, up to `length`.
Value pad_axis(Builder& builder, Value x, int64_t axis, int64_t length);
// Splits `axis` of `x` in two, of which the first has length `parts`. Any remainder is dropped.
Value split_axis(Builder& builder, Value x, int64_t axis, int64_t parts);
// Split-K: these reduce each part of the terms alone, and then combine the partial results. A reduction must have a
// plain combiner, and a dot is split along its first contracting axis.
Value reduce_in_parts(Builder& builder, const Node& reduce, int64_t axis, int64_t parts);
Value dot_in_parts(Builder& builder, const Node& dot, int64_t parts);
// Given a scan's dimensions and axis, returns the length of each part. The axis's whole length leaves the scan unsplit.
using PartLength = FunctionRef<int64_t(const Dims& dims, int64_t axis)>;
Value scan_in_parts(Builder& builder, const Node& scan, PartLength part_length);
// The same two for any associative combiner of elementwise ops, and for all the reduced axes at once. Each part of a
// scan has at least two terms.
Values reduce_in_ordered_parts(Builder& builder, const Node& reduce, int64_t parts);
Value scan_in_ordered_parts(Builder& builder, const Node& scan, int64_t parts);

// Where attention's gradient would store scores of `least_bytes` or more, it runs as a loop over blocks of queries that
// recomputes them. So does any attention with a mask and `least_masked_bytes` of scores, to skip the keys that are
// masked. This takes a whole graph. See attention/loop.h.
GraphPtr attend_in_blocks(const GraphPtr& graph, int64_t least_bytes, int64_t least_masked_bytes);
// The same for a GPU, whose products are calls of a library: any attention with `least_bytes` of scores runs in blocks
// of about half of that.
GraphPtr attend_in_large_blocks(const GraphPtr& graph, int64_t least_bytes);

// What the rules below need to know of the core that runs a slice or a tile.
struct Core {
  int64_t vector_bytes = 0;
  int64_t cache_bytes = 0;  // The size of the core's private cache.
};

// Computes the carries that no trip reads only in the last trip.
GraphPtr defer_to_last_trips(const GraphPtr& graph);
// Runs each loop that treats the lanes of a batch alone as a ForAll over slices of it. See batch/loops.cc.
GraphPtr slice_batched_loops(const GraphPtr& graph, const Core& core);
// Skips the costly side of a select where no lane of a slice takes it. See batch/branches.cc.
GraphPtr skip_untaken_branches(const GraphPtr& graph, const Core& core);
// Temporal tiling: a loop over a large stencil runs several iterations on each tile. See stencil/tiles.cc.
GraphPtr tile_stencils(const GraphPtr& graph, const Core& core);

// The axes of a dot's operand that are neither batch nor contracting axes.
inline Dims free_axes(Value x, const Dims& batch, const Dims& contracting) {
  return other_axes(x.type().rank(), concatenated(batch, contracting));
}

// An operand of a dot, with its axes sorted by role.
struct DotOperand {
  DotOperand(Value x, const Dims& batch, const Dims& contracting)
      : array(x), batch(batch), free(free_axes(x, batch, contracting)), contracting(contracting) {}

  int64_t size_of(const Dims& axes) const { return product(pick(array.dims(), axes)); }

  Value array;
  Dims batch, free, contracting;
};

}  // namespace rabbet::passes
