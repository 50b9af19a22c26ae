#include "passes/batch/census.h"

#include <algorithm>

#include "ir/cost.h"
#include "passes/batch/mask.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

constexpr double kUsualTrips = 8, kMathInstructions = 20;

bool is_view(Op op) { return has(op, kRearranges) || op == Op::DynamicSlice || op == Op::Iota || op == Op::Constant; }

class Counter {
 public:
  Counter(int64_t lanes, const Core& core) : lanes_(lanes), core_(core) {}

  void count(const Separation& separation, double runs) {
    for (const auto& node : separation.graph->nodes) {
      const Separation::Use& use = separation.nodes[node->id];
      if (node->op == Op::While) {
        const Node* any = any_of_mask(*node);
        census.has_mask |= any != nullptr && !use.regions[0].nodes[any->id].axes.empty();
      }
      const double trips = node->op == Op::While ? static_cast<double>(trip_count(*node).value_or(kUsualTrips)) : 1;
      for (const Separation& region : use.regions) count(region, runs * trips);
      if (is_control_flow(*node) || node->op == Op::Parameter || !separation.varies[node->first_value]) continue;
      if (use.axes.empty()) {
        census.repeated_work += runs * work_of(*node);
      } else {
        count(*node, use, runs);
      }
    }
  }

  Census census;

 private:
  void count(const Node& node, const Separation::Use& use, double runs) {
    const double work = runs * work_of(node);
    census.work += work;
    if (!is_view(node.op)) census.ops += runs;
    for (size_t i = 0; i < use.axes.size(); ++i) {
      const Type& type = i < node.operands.size() ? node.operand(i).type() : node.types[i - node.operands.size()];
      census.has_merged_axes |= use.axes[i] != kWhole && type.dims[use.axes[i]] != lanes_;
    }
    const bool is_update = node.op == Op::Scatter || node.op == Op::DynamicUpdateSlice;
    if (!is_update && node.op != Op::Broadcast && node.op != Op::Reshape)
      census.largest_bytes = std::max(census.largest_bytes, node.type().bytes());
    if (node.type().element == ElementType::F64) census.element_bytes = 8;
    if (is_linear_algebra(node.op)) {
      census.factoring_work += work;
    } else if ((node.op == Op::Dot || node.op == Op::Convolution) && contains(std::span(use.axes).first(2), kWhole)) {
      census.shared_work += work;
      census.shared_bytes += node.operand(use.axes[0] == kWhole ? 0 : 1).type().bytes();
    } else if (!is_update && is_narrow(node.op == Op::Reduce ? node.operand(0).type() : node.type())) {
      census.narrow_work += work;
    }
  }

  // Whether each lane of the batch has only single numbers, or rows of less than two vectors.
  bool is_narrow(const Type& type) const {
    const auto last = std::find_if(type.dims.rbegin(), type.dims.rend(), [](int64_t size) { return size > 1; });
    if (last == type.dims.rend() || type.size() == lanes_) return true;
    return *last * census.element_bytes < 2 * core_.vector_bytes;
  }

  int64_t lanes_;
  const Core& core_;
};

}  // namespace

double work_of(const Node& node) {
  if (is_control_flow(node) || node.op == Op::Parameter || node.op == Op::Barrier) return 0;
  if (node.op == Op::DynamicUpdateSlice) return static_cast<double>(node.operand(1).type().size());
  if (node.op == Op::Gather) return static_cast<double>(node.type().size());
  const Cost cost = cost_of(node);
  const double multiply_adds = node.op == Op::Dot || node.op == Op::Convolution ? 0.5 : 1;
  const double moved = node.op == Op::Scatter ? static_cast<double>(node.operands.back().type().size()) : 0;
  return cost.flops * multiply_adds + cost.transcendentals * kMathInstructions + moved;
}

Census census_of(const Separation& separation, int64_t lanes, const Core& core) {
  Counter counter(lanes, core);
  counter.count(separation, 1);
  return counter.census;
}

}  // namespace rabbet::passes
