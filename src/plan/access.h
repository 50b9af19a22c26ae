#pragma once

#include <vector>

#include "ir/graph.h"
#include "plan/index.h"

// Access maps: for a given point of an op's result, the points of its operands that the op reads.

namespace rabbet::plan {

// Broadcast, Reshape, Transpose, Reverse, Slice and Patches, which have one operand and only compute an index.
bool is_view(Op op);
Point view_source(IndexSpace& space, const Node& view, const Point& point);

// Holds when 0 <= index < size.
struct Bound {
  Index index;
  int64_t size = 0;
};

// The part of a pad's or concatenation's result that one operand provides. An index of `point` that is the same in all
// lanes is clamped into the operand, so it is safe to read even where the bounds fail. Any other index needs the bounds
// as a mask.
struct Piece {
  Point point;
  std::vector<Bound> bounds;  // Only the bounds that may fail.
  bool is_empty = false;      // Some bound always fails.
};

// The piece for an array of `dims` placed at `origin`. If given, `interior` is the padding between its elements.
Piece piece_at(IndexSpace& space, const Point& point, const Point& origin, const Dims& dims, const Dims& interior = {});
Piece pad_piece(IndexSpace& space, const Node& pad, const Point& point);
// Calls `visit` for each operand that may provide the element.
void visit_concatenated(IndexSpace& space, const Node& concatenate, const Point& point,
                        FunctionRef<void(Value operand, Piece piece)> visit);

// Reduce, ReduceWindow, Scan, SegmentReduce, Dot and Convolution: each element of the result combines a box of terms.
bool is_reduction(Op op);
inline bool is_product(Op op) { return op == Op::Dot || op == Op::Convolution; }
inline bool keeps_subnormals(const Node& product) {
  if (product.op == Op::Gemm) return product.attrs<GemmAttrs>().keeps_subnormals;
  return product.op == Op::Dot ? product.attrs<DotAttrs>().keeps_subnormals
                               : product.attrs<ConvolutionAttrs>().keeps_subnormals;
}
// The extents of the reduced axes. For a SegmentReduce, this is the length of the average segment.
Dims term_extents(const Node& reduction);
// How many of the reduction's first operands hold terms. Any others are initial values.
int term_operands(const Node& reduction);
// The point of `operand` that supplies `term` for the result's `point`. Convolutions have no padding and no base
// dilation here. A scan ignores `point` along its axis, and the term of a SegmentReduce counts from the start of the
// operand, not of its segment.
Point term_source(IndexSpace& space, const Node& reduction, int operand, const Point& point, const Point& term);

// The point in `indices` that holds the start along the operand's axis axes.indexed[component]. `point` is in a
// Gather's result or a Scatter's updates.
Point start_source(const IndexingAxes& axes, const Type& indices, const Point& point, int64_t component);
// The point of the operand that `point` maps to, given the start along each indexed axis.
Point indexed_point(const IndexingAxes& axes, const Type& operand, const Point& point, const Point& starts);
// The extent of one window along each axis of the operand.
Dims window_extents(const IndexingAxes& axes, const Type& operand, const Type& windows);

}  // namespace rabbet::plan
