// A vmapped loop would be a few launches for each trip, until its slowest lane is done. If one block can do a lane's
// work, the whole loop is one kernel instead, with a thread or a block for each lane (kernel/gpu/for_all.cc).

#include <algorithm>

#include "backends/cuda/prepare/rules.h"
#include "passes/batch/loops.h"
#include "passes/rewriting.h"
#include "plan/access.h"
#include "plan/threads.h"

namespace rabbet::cuda::rules {
namespace {

// Sorts, top-k and scatters all become sorts, which one block does only for this many elements, of a few arrays.
constexpr int64_t kMostSorted = 256, kMostSortedArrays = 8;
// Each lane reads the weights that all share, so beyond this much work for all of them, one product is faster.
constexpr int64_t kMostSharedWork = 1 << 22, kSharedWorkInThread = 1024;

bool fits_a_block(const Node& node, const passes::Separation::Use& use, int64_t lanes) {
  if (node.op == Op::Fft || node.op == Op::CustomCall) return false;
  const int64_t divisor = use.axes.empty() ? 1 : lanes;
  if (node.op == Op::Sort || node.op == Op::TopK || node.op == Op::Scatter || node.op == Op::SelectAndScatter) {
    const Value sorted = node.op == Op::Scatter ? node.operands.back() : node.operand(0);
    return sorted.type().size() / divisor <= kMostSorted && std::ssize(node.types) <= kMostSortedArrays;
  }
  const int64_t points = (node.op == Op::DynamicUpdateSlice ? node.operand(1).type() : node.type()).size() / divisor;
  const int64_t work =
      plan::is_reduction(node.op) && node.op != Op::Scan ? points * product(plan::term_extents(node)) : points;
  const bool shares_weights =
      plan::is_product(node.op) && (use.axes.empty() || contains(std::span(use.axes).first(2), passes::kWhole));
  if (shares_weights && work > kSharedWorkInThread && work * lanes > kMostSharedWork) return false;
  return points <= plan::kPointsInBlock && work <= plan::kWorkInBlock;
}

// Whether `holds` is true of every op that an iteration of the loop runs, views apart.
bool all_work(const passes::Separation& separation,
              FunctionRef<bool(const Node&, const passes::Separation::Use&)> holds) {
  return std::ranges::all_of(separation.graph->nodes, [&](const auto& node) {
    const passes::Separation::Use& use = separation.nodes[node->id];
    if (passes::is_control_flow(*node))
      return std::ranges::all_of(use.regions,
                                 [&](const passes::Separation& region) { return all_work(region, holds); });
    const bool is_view =
        has(node->op, kRearranges) || node->op == Op::Parameter || node->op == Op::Constant || node->op == Op::Iota;
    return is_view || holds(*node, use);
  });
}

}  // namespace

GraphPtr with_loops_by_lanes(const GraphPtr& graph) {
  return passes::slice_batched_loops(graph, [](const passes::BatchedLoop& loop) -> std::optional<passes::Slicing> {
    const auto has_tiny_result = [](const Node& node, const auto&) { return is_tiny(node.type()); };
    const auto fits = [&](const Node& node, const auto& use) { return fits_a_block(node, use, loop.lanes); };
    if (all_work(loop.separation, has_tiny_result) || !all_work(loop.separation, fits)) return std::nullopt;
    return passes::Slicing{.lanes = loop.lanes, .size = 1};
  });
}

}  // namespace rabbet::cuda::rules
