#include <algorithm>

#include "backends/cuda/prepare/rules.h"
#include "base/arithmetic.h"
#include "ir/reducer.h"
#include "plan/threads.h"

namespace rabbet::cuda::rules {
namespace {

// With fewer than these, the second kernel takes longer than the parts save.
constexpr int64_t kFewestParts = 4, kFewestTermsInThread = 16;

bool is_last_axis(const Dims& dims, int64_t axis) { return product(std::span(dims).subspan(axis + 1)) == 1; }

int64_t part_of_scan(const Dims& dims, int64_t axis) {
  const int64_t length = dims[axis], team = is_last_axis(dims, axis) ? plan::kWarp : 1;
  const int64_t part = 2 * kFewestTermsInThread * team;
  const bool is_busy = product(dims) / length * team * kFewestParts > plan::kBusyThreads;
  return is_busy || ceil_divide(length, part) < kFewestParts ? length : part;
}

}  // namespace

int64_t parts_for_blocks(int64_t results, int64_t terms, bool is_along_terms, int64_t extent) {
  const int64_t team = is_along_terms ? plan::kBlock : plan::kBlock / std::min(results, plan::kWarp);
  const int64_t most =
      std::min({2 * plan::kBusyThreads / (results * team), terms / (team * kFewestTermsInThread), extent});
  if (most < kFewestParts) return 1;
  const int64_t even = largest_divisor(extent, most);
  return 2 * even >= most ? even : most;
}

Values reduce(Builder& builder, const Node& node) {
  const Dims &dims = node.operand(0).dims(), &axes = node.attrs<AxesAttrs>().axes;
  if (axes.empty() || !combiner_of(*node.regions.front()) || !plan::may_regroup(node, true))
    return unchanged(builder, node);
  const int64_t axis = std::ranges::max(axes, {}, [&](int64_t axis) { return dims[axis]; });
  const int64_t parts =
      parts_for_blocks(node.type().size(), product(pick(dims, axes)), is_last_axis(dims, axes.back()), dims[axis]);
  return parts == 1 ? unchanged(builder, node) : Values{passes::reduce_in_parts(builder, node, axis, parts)};
}

Values scan(Builder& builder, const Node& node) {
  if (!plan::may_regroup(node, true)) return unchanged(builder, node);
  return {passes::scan_in_parts(builder, node, &part_of_scan)};
}

}  // namespace rabbet::cuda::rules
