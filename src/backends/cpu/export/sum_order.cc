#include "backends/cpu/export/sum_order.h"

#include <algorithm>

#include "ir/reducer.h"
#include "plan/gemm.h"

namespace rabbet::cpu {
namespace {

bool rounds(const Node& node) {
  const std::optional<Op> combiner = node.regions.empty() ? std::nullopt : combiner_of(*node.regions.front());
  return combiner != Op::Maximum && combiner != Op::Minimum &&
         std::ranges::any_of(node.types, [](const Type& type) { return is(type.element, kFloat | kComplex); });
}

// Describes a stage's summation order. Empty if the terms are added sequentially, as they are in a sum too short to be
// a stage's anchor.
std::string order_in(const plan::TiledStage& stage, const plan::Schedule& schedule) {
  const bool has_lanes = schedule.terms.vector_loop() >= 0;
  if (!has_lanes && schedule.partials == 1 && product(stage.terms) <= kShortSum) return {};
  std::string order = text("{} in parts of {} into {}, by {}", join(stage.terms), schedule.part, schedule.partials,
                           join(schedule.terms.order));
  for (const plan::Loop& loop : schedule.terms.loops)
    order += text(" {}/{}/{}/{}", loop.extent, loop.lanes, loop.unroll, join(loop.splits));
  // If the outputs are vectorised too, the partial sums are folded several at a time, which is another order.
  return has_lanes && schedule.points.vector_loop() >= 0 ? order + " transposed" : order;
}

class Describer {
 public:
  // Returns false if a row's bits may depend on its position or on the other rows.
  bool add(const plan::Plan& plan) {
    return std::ranges::all_of(plan.steps, [&](const plan::Step& step) { return add(step); });
  }

  SumOrder order;

 private:
  void add(const Node& node, const std::string& description) {
    order.insert(text("{} at {}: {}", node.op, node.location, description));
    ++count_;
  }

  bool add(const plan::Step& step) {
    if (step.node->op == Op::Routine && rounds(*step.node))
      add(*step.node, join(step.node->attrs<RoutineAttrs>().parameters));
    if (step.nest && !std::ranges::all_of(step.nest->stages, [&](const auto& stage) { return add(stage); }))
      return false;
    // Masked attention has versions for different numbers of keys, and all the rows of a slice choose one together.
    int regions_with_sums = 0;
    for (const plan::Plan& region : step.regions) {
      const int64_t before = count_;
      if (!add(region)) return false;
      regions_with_sums += count_ > before ? 1 : 0;
    }
    return step.node->op != Op::Case || regions_with_sums < 2;
  }

  bool add(const plan::TiledStage& stage) {
    if (stage.root->op == Op::Gemm) {
      const plan::Gemm gemm(*stage.root);
      if (rounds(*stage.root)) add(*stage.root, text("{} blocks of {} by {}", gemm.blocks, gemm.depth, gemm.unit.name));
      return true;
    }
    if (stage.anchor == nullptr || !rounds(*stage.anchor)) return true;
    const std::string full = order_in(stage, stage.full.schedule);
    if (!full.empty() || stage.flush != plan::Flush::None)
      add(*stage.anchor, text("{} {}", full, static_cast<int>(stage.flush)));
    return stage.ragged.extents.empty() || order_in(stage, stage.ragged.schedule) == full;
  }

  int64_t count_ = 0;
};

}  // namespace

std::optional<SumOrder> sum_order_of(const plan::ProgramPlan& plan) {
  Describer describer;
  return describer.add(plan.entry) ? std::optional(std::move(describer.order)) : std::nullopt;
}

// Eigh and Svd iterate until every matrix in a vector's lanes has converged, and a scatter's updates are split into
// parts according to their total count. In both cases one row's bits depend on the others.
bool rows_may_sway_each_other(const Graph& optimized) {
  return any_node(optimized, [](const Node& node) {
    const bool adds_updates = node.op == Op::Scatter && !node.attrs<ScatterAttrs>().unique && rounds(node);
    return adds_updates || node.op == Op::Eigh || node.op == Op::Svd;
  });
}

}  // namespace rabbet::cpu
