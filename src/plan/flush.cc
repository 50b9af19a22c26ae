#include "plan/flush.h"

#include <algorithm>
#include <unordered_set>

#include "plan/access.h"

namespace rabbet::plan {
namespace {

// Shorter work is not flushed. Setting and restoring the mode was timed at 9 ns on a Xeon, about a twentieth of this.
constexpr double kLeastFlushedCycles = 500;

bool has_floats(Value value) { return is(value.element(), kFloat | kComplex); }

// Whether flushing could change the result of `node`. Ops that only move or choose bits are safe.
bool depends_on_mode(const Node& node) {
  if (std::ranges::none_of(node.operands, has_floats)) return false;
  if (node.op == Op::Convert) {
    // A bf16 is converted with integer instructions, and to an f16 a subnormal f32 is zero in either mode.
    const auto is_half = [](ElementType type) { return type == ElementType::BF16 || type == ElementType::F16; };
    const ElementType from = node.operand(0).element(), to = node.type().element;
    return from == ElementType::F32 ? !is_half(to) : !is_half(from) || to != ElementType::F32;
  }
  if (has(node.op, kElementwise)) return node.op != Op::Select && node.op != Op::Negate && node.op != Op::Bitcast;
  return is_reduction(node.op);
}

// Whether flushing could change any op, other than the anchor, that `stage` computes on its way to `values`.
bool needs_subnormals(const Stage& stage, std::span<const Placement> placements, Values values) {
  std::unordered_set<const Node*> seen = {stage.anchor};
  while (!values.empty()) {
    const Node& node = *values.back().node;
    values.pop_back();
    const bool is_computed =
        placements[node.id] == Placement::Fused || std::ranges::count(stage.outputs, &node, &Value::node) > 0;
    if (!is_computed || !seen.insert(&node).second) continue;
    if (depends_on_mode(node)) return true;
    values.insert(values.end(), node.operands.begin(), node.operands.end());
  }
  return false;
}

double cycles_of_register_tile(const TileSchedule& tile) {
  double cycles = tile.schedule.cycles;
  for (const Loop& loop : tile.schedule.points.loops) {
    cycles *= std::min(1.0, static_cast<double>(loop.block()) / static_cast<double>(loop.extent));
  }
  return cycles;
}

}  // namespace

Flush choose_flush(const TiledStage& stage, std::span<const Placement> placements, const Target& target) {
  if (const Node& root = *stage.root; root.op == Op::Gemm) {
    return target.has_slow_subnormals && has_floats(root.result()) && !keeps_subnormals(root) ? Flush::Stage
                                                                                              : Flush::None;
  }
  const Node* product = stage.anchor;
  if (!target.has_slow_subnormals || !product || !is_product(product->op) || !has_floats(product->result()) ||
      keeps_subnormals(*product) || stage.full.schedule.cycles < kLeastFlushedCycles ||
      needs_subnormals(stage, placements, product->operands)) {
    return Flush::None;
  }
  // A tiny result stays in registers, and only a flush over the terms yields values.
  if (!is_tiny(stage.root->type()) && !needs_subnormals(stage, placements, stage.outputs)) return Flush::Stage;
  return cycles_of_register_tile(stage.full) < kLeastFlushedCycles ? Flush::None : Flush::Terms;
}

}  // namespace rabbet::plan
