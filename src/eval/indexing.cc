#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "eval/elements.h"
#include "eval/ops.h"
#include "eval/region.h"
#include "ir/reducer.h"

// The ops whose operands include indices: dynamic slices and updates, gather and scatter.

namespace rabbet::eval {
namespace {

constexpr int64_t kSkipped = -1;

// Kahan's summation. WideReal has only 11 more bits than an f64, so a plain sum of a few thousand terms would lose
// them.
struct CompensatedSum {
  WideComplex total;
  WideComplex excess = 0;
  int64_t terms = 0;

  void add(WideComplex x) {
    const auto finite_or_zero = [](WideReal part) { return std::isfinite(part) ? part : 0; };
    const WideComplex term = x - excess, sum = total + term, error = (sum - total) - term;
    excess = {finite_or_zero(error.real()), finite_or_zero(error.imag())};
    total = sum;
    ++terms;
  }
};

enum class OutOfBounds : uint8_t { Clamp, Skip };

int64_t index_at(const Literal& indices, int64_t i) {
  const int64_t index = indices.integer(i);
  return index < 0 && indices.type().element == ElementType::U64 ? INT64_MAX : index;
}

Dims clamped_starts(Operands starts, const Dims& dims, const Dims& sizes) {
  Dims clamped(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    clamped[axis] = std::clamp<int64_t>(index_at(starts[axis], 0), 0, dims[axis] - sizes[axis]);
  }
  return clamped;
}

// The operand's axes that correspond, in order, to `axes.window`.
Dims operand_window_axes(const IndexingAxes& axes, int64_t operand_rank) {
  return other_axes(operand_rank, concatenated(axes.collapsed, axes.operand_batching));
}

// For each index vector, in row-major order, the offset in the operand at which its window starts.
std::vector<int64_t> window_starts(const IndexingAxes& axes, const Dims& operand_dims, const Dims& window_sizes,
                                   const Literal& indices, OutOfBounds policy) {
  Dims dims = indices.type().dims;
  if (axes.index_vector == std::ssize(dims)) dims.push_back(1);
  const int64_t component_stride = strides_of(dims)[axes.index_vector];
  const Dims batch_axes = other_axes(std::ssize(dims), Dims{axes.index_vector});
  const Dims operand_strides = strides_of(operand_dims);
  Dims batching_strides(dims.size(), 0);
  for (size_t i = 0; i < axes.indices_batching.size(); ++i) {
    batching_strides[axes.indices_batching[i]] = operand_strides[axes.operand_batching[i]];
  }

  Walk vectors = Walk::along(dims, batch_axes);
  Walk batching(pick(dims, batch_axes), pick(batching_strides, batch_axes));
  std::vector<int64_t> starts(vectors.size());
  for (int64_t& start : starts) {
    const int64_t vector = vectors.next();
    start = batching.next();
    for (size_t k = 0; k < axes.indexed.size() && start != kSkipped; ++k) {
      const int64_t axis = axes.indexed[k];
      const int64_t index = index_at(indices, vector + k * component_stride);
      const int64_t inside = std::clamp<int64_t>(index, 0, operand_dims[axis] - window_sizes[axis]);
      start = inside != index && policy == OutOfBounds::Skip ? kSkipped : start + inside * operand_strides[axis];
    }
  }
  return starts;
}

// Calls `visit(i, offset)` for each element i of gather's result or scatter's updates, which have `dims`, with the
// offset of its counterpart in the operand.
template <typename Visit>
void for_each_counterpart(const IndexingAxes& axes, const Dims& dims, const Dims& operand_dims,
                          const std::vector<int64_t>& starts, Visit visit) {
  const int64_t rank = std::ssize(dims);
  const Dims batch_axes = other_axes(rank, axes.window);
  const Dims window_strides = pick(strides_of(operand_dims), operand_window_axes(axes, std::ssize(operand_dims)));
  Dims strides(rank, 0);
  for (size_t i = 0; i < axes.window.size(); ++i) strides[axes.window[i]] = window_strides[i];

  Walk window(dims, strides);
  Walk batch(dims, broadcast_strides(pick(dims, batch_axes), batch_axes, rank));
  for (int64_t i = 0; i < window.size(); ++i) {
    const int64_t start = starts[batch.next()];
    const int64_t within = window.next();
    if (start != kSkipped) visit(i, start + within);
  }
}

// The extent of a window along each axis of the operand.
Dims window_sizes(const IndexingAxes& axes, const Dims& dims, int64_t operand_rank) {
  const Dims window_axes = operand_window_axes(axes, operand_rank);
  Dims sizes(operand_rank, 1);
  for (size_t i = 0; i < window_axes.size(); ++i) sizes[window_axes[i]] = dims[axes.window[i]];
  return sizes;
}

}  // namespace

Literal dynamic_slice(const Literal& x, Operands starts, const Dims& sizes) {
  return slice(x, clamped_starts(starts, x.type().dims, sizes), Dims(sizes.size(), 1), sizes);
}

Literal dynamic_update_slice(const Literal& x, const Literal& update, Operands starts) {
  return update_slice(x, update, clamped_starts(starts, x.type().dims, update.type().dims));
}

Literal gather(const Node& node, const Literal& x, const Literal& indices) {
  const IndexingAxes& axes = node.attrs<GatherAttrs>().axes;
  const Dims& dims = node.type().dims;
  Elements result(node.type());
  // A collapsed axis may be empty, which leaves nothing to read.
  if (x.type().size() == 0) return result.literal();

  const Elements input(x);
  const std::vector<int64_t> starts =
      window_starts(axes, x.type().dims, window_sizes(axes, dims, x.type().rank()), indices, OutOfBounds::Clamp);
  for_each_counterpart(axes, dims, x.type().dims, starts,
                       [&](int64_t i, int64_t offset) { result.set(i, input.get(offset)); });
  return result.literal();
}

// As in XLA, a window that is partly out of bounds is skipped whole.
Literals scatter(const Node& node, Operands operands, const Hooks& hooks) {
  const IndexingAxes& axes = node.attrs<ScatterAttrs>().axes;
  const size_t count = node.types.size();
  const Type& type = node.type();
  const Dims& dims = operands.back().type().dims;
  const std::vector<Elements> updates = elements_of(operands.last(count));
  std::vector<Elements> results;
  for (const Literal& input : operands.first(count)) results.emplace_back(clone(input));

  const std::vector<int64_t> starts =
      window_starts(axes, type.dims, window_sizes(axes, dims, type.rank()), operands[count], OutOfBounds::Skip);
  Region body(*node.regions[0], hooks);
  for_each_counterpart(axes, dims, type.dims, starts, [&](int64_t i, int64_t offset) {
    for (size_t k = 0; k < count; ++k) {
      body.set_argument(k, results[k].get(offset));
      body.set_argument(count + k, updates[k].get(i));
    }
    body.run();
    for (size_t k = 0; k < count; ++k) results[k].set(offset, body.result(k));
  });
  if (colliding_float_terms(node) <= kShortSum) return literals_of(results);

  // Where many floats were added to one element, it is summed again with more digits, like other long sums.
  const Elements input(operands[0]);
  std::unordered_map<int64_t, CompensatedSum> sums;
  for_each_counterpart(axes, dims, type.dims, starts, [&](int64_t i, int64_t offset) {
    const CompensatedSum start = {widen(type.element, input.get(offset))};
    sums.try_emplace(offset, start).first->second.add(widen(type.element, updates[0].get(i)));
  });
  for (const auto& [offset, sum] : sums) {
    if (sum.terms > kShortSum) results[0].set(offset, narrow(type.element, sum.total));
  }
  return literals_of(results);
}

}  // namespace rabbet::eval
