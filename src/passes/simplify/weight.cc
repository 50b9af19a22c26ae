#include "passes/simplify/weight.h"

#include <algorithm>

#include "passes/rewriting.h"

namespace rabbet::passes {

bool is_tiny(const Node& node) {
  return std::ranges::all_of(node.types, [](const Type& type) { return is_tiny(type); }) &&
         std::ranges::all_of(node.operands, [](Value x) { return is_tiny(x.type()); });
}

bool spend_weight(const Graph& graph, int64_t& budget) {
  constexpr int64_t kCostlyWeight = 4;
  constexpr int64_t kNestWeight = 16;
  for (const auto& node : graph.nodes) {
    switch (node->op) {
      case Op::Parameter:
      case Op::Constant:
      case Op::Iota:
      case Op::Broadcast:
      case Op::Reshape: break;
      case Op::Call:
        if (!spend_weight(*node->regions[0], --budget)) return false;
        break;
      case Op::While:
      case Op::Case:
      case Op::CustomCall: return false;
      case Op::Slice:
      case Op::DynamicSlice:
        if (!is_tiny(node->type())) return false;
        --budget;
        break;
      case Op::Dot:
      case Op::Convolution:
      case Op::Sort:
      case Op::Fft: budget -= kNestWeight; [[fallthrough]];
      default:
        if (is_linear_algebra(node->op)) return false;
        if (!has(node->op, kElementwise) && !is_tiny(*node)) return false;
        budget -= has(node->op, kCostly) ? kCostlyWeight : 1;
    }
    if (budget < 0) return false;
  }
  return true;
}

}  // namespace rabbet::passes
