#include "plan/access.h"

#include "base/arithmetic.h"

namespace rabbet::plan {
namespace {

// Fills `axes` of `point` from `source`, starting at `next`.
void spread(Point& point, const Dims& axes, const Point& source, size_t next = 0) {
  for (const int64_t axis : axes) point[axis] = source[next++];
}

Index window_index(const WindowAxis& window, const Index& place, const Index& offset) {
  return place * window.stride + offset * window.window_dilation;
}

Point dot_source(const Node& dot, int operand, const Point& point, const Point& term) {
  const auto& attrs = dot.attrs<DotAttrs>();
  const Dims& batch = operand == 0 ? attrs.lhs_batch : attrs.rhs_batch;
  const Dims& contracting = operand == 0 ? attrs.lhs_contracting : attrs.rhs_contracting;
  Point source(dot.operand(operand).dims().size());
  const Dims free = other_axes(std::ssize(source), concatenated(batch, contracting));
  spread(source, batch, point);
  spread(source, contracting, term);
  spread(source, free, point, operand == 0 ? batch.size() : point.size() - free.size());
  return source;
}

// A convolution's terms run over the window and the input features. The innermost of the two is whichever has the
// smaller stride in the input.
bool features_come_last(const ConvolutionAttrs& attrs) {
  return attrs.input_spatial.empty() || attrs.input_feature > attrs.input_spatial.back();
}

Point convolution_source(IndexSpace& space, const Node& node, int operand, const Point& point, const Point& term) {
  const auto& attrs = node.attrs<ConvolutionAttrs>();
  const Index& feature = features_come_last(attrs) ? term.back() : term.front();
  const Index* offsets = term.data() + (features_come_last(attrs) ? 0 : 1);
  const Index& output = point[attrs.output_feature];
  Point source(point.size());
  if (operand == 1) {
    source[attrs.kernel_input] = feature;
    source[attrs.kernel_output] = output;
    for (size_t i = 0; i < attrs.window.size(); ++i) {
      const WindowAxis& window = attrs.window[i];
      source[attrs.kernel_spatial[i]] = window.reversed ? Index(window.size - 1) - offsets[i] : offsets[i];
    }
    return source;
  }
  const Dims& dims = node.type().dims;
  const auto group = [&](int64_t groups) { return space.quotient(output, dims[attrs.output_feature] / groups); };
  source[attrs.input_batch] = group(attrs.batch_groups) * dims[attrs.output_batch] + point[attrs.output_batch];
  source[attrs.input_feature] = group(attrs.feature_groups) * node.operand(1).dims()[attrs.kernel_input] + feature;
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    source[attrs.input_spatial[i]] = window_index(attrs.window[i], point[attrs.output_spatial[i]], offsets[i]);
  }
  return source;
}

Dims windowed_operand_axes(const IndexingAxes& axes, const Type& operand) {
  return other_axes(operand.rank(), concatenated(axes.collapsed, axes.operand_batching));
}

}  // namespace

bool is_view(Op op) {
  return op == Op::Broadcast || op == Op::Reshape || op == Op::Transpose || op == Op::Reverse || op == Op::Slice ||
         op == Op::Patches;
}

Point view_source(IndexSpace& space, const Node& view, const Point& point) {
  const Dims& dims = view.operand(0).dims();
  if (view.op == Op::Reshape) return unflatten(space, flatten(point, view.type().dims), dims);
  Point source(dims.size());
  if (view.op == Op::Slice) {
    const auto& attrs = view.attrs<SliceAttrs>();
    for (size_t i = 0; i < dims.size(); ++i) source[i] = point[i] * attrs.strides[i] + attrs.starts[i];
    return source;
  }
  if (view.op == Op::Patches) {
    const Window& window = view.attrs<Window>();
    for (size_t i = 0; i < dims.size(); ++i) source[i] = window_index(window[i], point[i], point[dims.size() + i]);
    return source;
  }
  const Dims& axes = view.attrs<AxesAttrs>().axes;
  if (view.op == Op::Transpose) {
    spread(source, axes, point);
  } else if (view.op == Op::Broadcast) {
    for (size_t i = 0; i < dims.size(); ++i) source[i] = dims[i] == 1 ? 0 : point[axes[i]];
  } else {
    source = point;
    for (const int64_t axis : axes) source[axis] = Index(dims[axis] - 1) - point[axis];
  }
  return source;
}

Piece piece_at(IndexSpace& space, const Point& point, const Point& origin, const Dims& dims, const Dims& interior) {
  Piece piece{.point = Point(dims.size())};
  const auto require = [&](const Index& index, int64_t size) {
    if (index.range().is_below(size)) return;
    piece.is_empty |= index.range().high < 0 || index.range().low >= size;
    piece.bounds.push_back({index, size});
  };
  for (size_t axis = 0; axis < dims.size() && !piece.is_empty; ++axis) {
    Index index = point[axis] - origin[axis];
    if (const int64_t step = interior.empty() ? 1 : interior[axis] + 1; step > 1) {
      Index element = space.quotient(index, step);
      require((index - element * step).within({0, step - 1}), 1);
      index = std::move(element);
    }
    require(index, dims[axis]);
    piece.point[axis] = index.lanes() == 1 || dims[axis] == 1 ? space.clamp(index, dims[axis] - 1) : index;
  }
  return piece;
}

Piece pad_piece(IndexSpace& space, const Node& pad, const Point& point) {
  const auto& attrs = pad.attrs<PadAttrs>();
  return piece_at(space, point, Point(attrs.low.begin(), attrs.low.end()), pad.operand(0).dims(), attrs.interior);
}

void visit_concatenated(IndexSpace& space, const Node& concatenate, const Point& point,
                        FunctionRef<void(Value operand, Piece piece)> visit) {
  const int64_t axis = concatenate.attrs<AxisAttrs>().axis;
  const Index& along = point[axis];
  int64_t end = 0;
  for (const Value operand : concatenate.operands) {
    const int64_t start = end;
    const int64_t size = operand.dims()[axis];
    end += size;
    if (start > along.range().high) break;
    if (end <= along.range().low) continue;
    Piece piece = piece_at(space, {along}, {start}, {size});
    Point source = point;
    source[axis] = std::move(piece.point.front());
    piece.point = std::move(source);
    visit(operand, std::move(piece));
  }
}

bool is_reduction(Op op) {
  return op == Op::Reduce || op == Op::ReduceWindow || op == Op::Scan || op == Op::SegmentReduce || is_product(op);
}

Dims term_extents(const Node& reduction) {
  const Dims& dims = reduction.operand(0).dims();
  if (reduction.op == Op::Reduce) return pick(dims, reduction.attrs<AxesAttrs>().axes);
  if (reduction.op == Op::Scan) return {dims[reduction.attrs<ScanAttrs>().axis]};
  if (reduction.op == Op::SegmentReduce) return {ceil_divide(dims[0], reduction.type().dims[0])};
  if (reduction.op == Op::Dot) return pick(dims, reduction.attrs<DotAttrs>().lhs_contracting);
  Dims extents;
  if (reduction.op == Op::ReduceWindow) {
    for (const WindowAxis& window : reduction.attrs<Window>()) extents.push_back(window.size);
    return extents;
  }
  const auto& attrs = reduction.attrs<ConvolutionAttrs>();
  const Dims& kernel = reduction.operand(1).dims();
  extents = pick(kernel, attrs.kernel_spatial);
  extents.insert(features_come_last(attrs) ? extents.end() : extents.begin(), kernel[attrs.kernel_input]);
  return extents;
}

int term_operands(const Node& reduction) {
  return is_product(reduction.op) ? 2 : static_cast<int>(reduction.types.size());
}

Point term_source(IndexSpace& space, const Node& reduction, int operand, const Point& point, const Point& term) {
  if (reduction.op == Op::Dot) return dot_source(reduction, operand, point, term);
  if (reduction.op == Op::Convolution) return convolution_source(space, reduction, operand, point, term);
  const Dims& dims = reduction.operand(0).dims();
  Point source(dims.size());
  if (reduction.op == Op::Reduce) {
    const Dims& axes = reduction.attrs<AxesAttrs>().axes;
    spread(source, axes, term);
    spread(source, other_axes(std::ssize(dims), axes), point);
  } else if (reduction.op == Op::SegmentReduce) {
    source = point;
    source[0] = term.front();
  } else if (reduction.op == Op::Scan) {
    const auto [axis, reverse] = reduction.attrs<ScanAttrs>();
    source = point;
    source[axis] = reverse ? Index(dims[axis] - 1) - term.front() : term.front();
  } else {
    const Window& window = reduction.attrs<Window>();
    for (size_t i = 0; i < dims.size(); ++i) source[i] = window_index(window[i], point[i], term[i]);
  }
  return source;
}

Point start_source(const IndexingAxes& axes, const Type& indices, const Point& point, int64_t component) {
  Point source;
  for (const int64_t axis : other_axes(std::ssize(point), axes.window)) source.push_back(point[axis]);
  if (axes.index_vector < indices.rank()) source.insert(source.begin() + axes.index_vector, component);
  return source;
}

Point indexed_point(const IndexingAxes& axes, const Type& operand, const Point& point, const Point& starts) {
  Point source(operand.rank());
  const Dims windowed = windowed_operand_axes(axes, operand);
  for (size_t i = 0; i < windowed.size(); ++i) source[windowed[i]] = point[axes.window[i]];
  const Dims batch = other_axes(std::ssize(point), axes.window);
  for (size_t i = 0; i < axes.operand_batching.size(); ++i) {
    const int64_t axis = axes.indices_batching[i];
    source[axes.operand_batching[i]] = point[batch[axis < axes.index_vector ? axis : axis - 1]];
  }
  for (size_t i = 0; i < starts.size(); ++i) source[axes.indexed[i]] = source[axes.indexed[i]] + starts[i];
  return source;
}

Dims window_extents(const IndexingAxes& axes, const Type& operand, const Type& windows) {
  Dims extents(operand.rank(), 1);
  const Dims windowed = windowed_operand_axes(axes, operand);
  for (size_t i = 0; i < windowed.size(); ++i) extents[windowed[i]] = windows.dims[axes.window[i]];
  return extents;
}

}  // namespace rabbet::plan
