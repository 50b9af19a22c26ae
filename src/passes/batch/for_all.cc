#include "passes/batch/for_all.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// The smallest slice that runs at full speed, as small ones stop sooner and spread over more threads.
int64_t slice_size(const Census& census, int64_t lanes, int64_t lane_bytes, bool is_batch_last, const Core& core) {
  // An op on less work than this is mostly the overhead of its loop, and the latency of what it waits for.
  constexpr double kLeastOpWork = 96;
  // A slice should have this many rows to share the loads of a product's weights. A masked loop takes fewer, as each
  // slice waits for its slowest lane.
  constexpr int64_t kProductRows = 16, kMaskedProductRows = 4;
  constexpr int64_t kMostSlices = 512;
  const int64_t vector = core.vector_bytes / census.element_bytes;
  const double op_work = census.work / census.ops / static_cast<double>(lanes);
  const bool needs_vectors = is_batch_last || op_work < static_cast<double>(vector);
  const int64_t grain = needs_vectors || census.factoring_work > census.work / 8 ? vector : 1;
  int64_t size = needs_vectors ? 2 * vector : grain;
  if (census.shared_work > census.work / 16) size = std::max(size, census.has_mask ? kMaskedProductRows : kProductRows);
  // A slice of one lane needs no mask, which is worth more than longer loops.
  if (!census.has_mask || size > 1) size = std::max(size, static_cast<int64_t>(kLeastOpWork / op_work));
  if (!census.has_mask)
    size = std::max(size, std::min(lanes / kMostSlices, core.cache_bytes / 16 / std::max<int64_t>(lane_bytes, 1)));
  size = round_up(std::min(size, std::max(lanes / 2, 2 * grain)), grain);
  // Prefer a size that divides the batch, which saves a copy of the results.
  for (int64_t even = size; even <= size * 3 / 2 && even < lanes; even += grain) {
    if (lanes % even == 0) return even;
  }
  return size;
}

// Joins the slices that a ForAll has stacked. The last may overlap the one before it.
Value joined(Builder& builder, Value stack, int64_t axis, const Slicing& slicing) {
  const int64_t count = stack.dims()[0];
  Dims dims(stack.dims().begin() + 1, stack.dims().end());
  if (axis == kWhole) return builder.reshape(builder.slice_axis(stack, 0, 0, 1), dims);
  Dims order = other_axes(stack.type().rank(), Dims{0});
  order.insert(order.begin() + axis, 0);
  const int64_t each = dims[axis], wanted = each / slicing.size * slicing.lanes;
  const Value all = builder.reshape(builder.transpose(stack, order), replaced(dims, axis, count * each));
  if (count * each == wanted) return all;
  const int64_t seam = (count - 1) * each;
  return builder.concatenate({builder.slice_axis(all, axis, 0, seam),
                              builder.slice_axis(all, axis, count * each - (wanted - seam), count * each)},
                             axis);
}

}  // namespace

std::optional<Slicing> choose_slicing(const Census& census, int64_t lanes, int64_t lane_bytes, const Core& core) {
  // Less work than this is over before another thread could help.
  constexpr double kLeastWork = 2e5;
  constexpr int64_t kMostWorkspaceBytes = 4 << 20;
  // Every slice reads the shared arrays, which therefore have to stay in the cache.
  if (census.work < kLeastWork || census.shared_bytes > core.cache_bytes / 2) return std::nullopt;

  const bool is_batch_last = census.narrow_work > census.work / 3 && !census.has_merged_axes;
  const int64_t size = slice_size(census, lanes, lane_bytes, is_batch_last, core);
  const bool fits = (lane_bytes + 4 * census.largest_bytes / lanes) * size <= kMostWorkspaceBytes;
  const bool repeats_much = census.repeated_work * static_cast<double>(ceil_divide(lanes, size)) > census.work / 2;
  if (size >= lanes || !fits || repeats_much) return std::nullopt;
  return Slicing{lanes, size, is_batch_last};
}

Values for_all_slices(Builder& builder, const Slicing& slicing, const Values& operands, const Dims& sliced_along,
                      const Dims& result_axes, FunctionRef<Values(Builder&, Value, const Values&)> body) {
  const int64_t count = ceil_divide(slicing.lanes, slicing.size);
  Node loop = {.op = Op::ForAll};
  Builder trip("slice");
  const Value number = trip.convert(trip.parameter({ElementType::S32, {}}), ElementType::S64);
  Values arguments;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (const Literal* scalar = splat_of(operands[i])) {
      arguments.push_back(trip.splat(operands[i].dims(), *scalar));
      continue;
    }
    Type type = operands[i].type();
    const bool is_mapped = sliced_along[i] == 0 && slicing.lanes % slicing.size == 0;
    if (is_mapped) type.dims[0] /= count;
    loop.operands.push_back(is_mapped ? builder.reshape(operands[i], prepended(count, type.dims)) : operands[i]);
    arguments.push_back(trip.parameter(type));
  }
  // A dynamic slice clamps its start, which keeps the last slice within the batch.
  const Value start = trip.binary(Op::Multiply, number, trip.splat(number.type(), static_cast<double>(slicing.size)));
  loop.regions = {simplify(trip.finish(body(trip, start, arguments)))};
  for (const Value result : loop.regions[0]->results)
    loop.types.push_back({result.element(), prepended(count, result.dims())});
  Values results = builder.add(std::move(loop)).results();
  for (Value& result : results) result = joined(builder, result, result_axes[result.index], slicing);
  return results;
}

}  // namespace rabbet::passes
