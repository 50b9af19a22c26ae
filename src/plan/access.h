#pragma once

#include <vector>

#include "ir/graph.h"
#include "plan/index.h"

// Where an op reads its operands to make the element of its result at a given point.

namespace rabbet::plan {

// Broadcast, Reshape, Transpose, Reverse, Slice and Patches, which have one operand and only compute an index.
bool is_view(Op op);
Point view_source(IndexSpace& space, const Node& view, const Point& point);

// Holds when 0 <= index < size.
struct Bound {
  Index index;
  int64_t size = 0;
};

// The part of a result that one operand provides. An index of `point` that is the same in all lanes is held inside the
// operand, so it is safe to read where the bounds fail; any other needs them as a mask.
struct Piece {
  Point point;
  std::vector<Bound> bounds;  // Those that may fail.
  bool is_empty = false;      // Some bound always fails.
};

// Of an array of `dims` laid at `origin`, with `interior` gaps between its elements if that is not empty.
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
// For a SegmentReduce, those of the average row.
Dims term_extents(const Node& reduction);
// How many of its first operands hold terms. Any others are initial values.
int term_operands(const Node& reduction);
// Convolutions have no padding and no base dilation here. A scan ignores `point` along its axis, and the
// term of a SegmentReduce counts from the first of all rows.
Point term_source(IndexSpace& space, const Node& reduction, int operand, const Point& point, const Point& term);

// For Gather and Scatter, where `point` is in the result or the updates. This is where, in `indices`, the start along
// the operand's axis axes.indexed[component] is.
Point start_source(const IndexingAxes& axes, const Type& indices, const Point& point, int64_t component);
// Where in the operand `point` falls, given all those starts.
Point indexed_point(const IndexingAxes& axes, const Type& operand, const Point& point, const Point& starts);
// The extent of one window along each axis of the operand.
Dims window_extents(const IndexingAxes& axes, const Type& operand, const Type& windows);

}  // namespace rabbet::plan
