#include <algorithm>
#include <utility>

#include "eval/evaluate.h"
#include "ir/reducer.h"
#include "passes/decompose.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

bool is_padded(const Node& node) {
  return node.op == Op::ReduceWindow && std::ranges::any_of(node.attrs<Window>(), [](const WindowAxis& axis) {
           return axis.pad_low != 0 || axis.pad_high != 0 || axis.base_dilation != 1;
         });
}

// Whether combining the initial value with itself leaves it unchanged. Padding repeats that value, so it then has no
// effect.
bool is_idempotent(const Graph& region, Value initial) {
  const std::optional<Op> op = combiner_of(region);
  if (op == Op::Maximum || op == Op::Minimum || op == Op::And || op == Op::Or) return true;
  const Literal* literal = splat_of(initial);
  const auto is_opaque = [](const Node& node) { return node.op == Op::CustomCall || node.op == Op::While; };
  if (!literal || any_node(region, is_opaque)) return false;
  const std::vector<Literal> twice(2, *literal);
  return eval::evaluate(region, twice)[0] == *literal;
}

// The equivalent Scan, if each window reaches from one end of an axis to its own element.
std::optional<ScanAttrs> as_scan(const Node& node) {
  const auto& window = node.attrs<Window>();
  const auto is_trivial = [](const WindowAxis& axis) { return axis == WindowAxis{}; };
  if (node.types.size() != 1 || std::ranges::count_if(window, is_trivial) != std::ssize(window) - 1)
    return std::nullopt;
  const int64_t axis = std::ranges::find_if_not(window, is_trivial) - window.begin();
  const int64_t size = window[axis].size;
  const bool forward = window[axis] == WindowAxis{.size = size, .pad_low = size - 1};
  const bool reverse = window[axis] == WindowAxis{.size = size, .pad_high = size - 1};
  if (!(forward || reverse) || size < node.operand(0).dims()[axis]) return std::nullopt;
  if (!is_idempotent(*node.regions[0], node.operand(1))) return std::nullopt;
  return ScanAttrs{axis, reverse};
}

// A scan from the far end meets the elements in the opposite order, which matters unless the region commutes.
GraphPtr with_operands_swapped(const GraphPtr& region) {
  if (combiner_of(*region)) return region;
  Builder builder(region->name);
  const Value first = builder.parameter(region->parameters[0].type());
  const Value second = builder.parameter(first.type());
  return builder.finish(builder.splice(*region, {second, first}));
}

Values lower_window(Builder& builder, const Node& node) {
  if (const std::optional<ScanAttrs> scan = as_scan(node)) {
    const GraphPtr region = scan->reverse ? with_operands_swapped(node.regions[0]) : node.regions[0];
    return builder.add({.op = Op::Scan, .operands = node.operands, .attributes = *scan, .regions = {region}}).results();
  }
  Window window = node.attrs<Window>();
  const PadAttrs padding = take_padding(window);
  Node unpadded = respecified(node, node.operands, node.regions);
  unpadded.attributes = std::move(window);
  const size_t count = node.types.size();
  for (size_t i = 0; i < count; ++i)
    unpadded.operands[i] = builder.pad(node.operand(i), node.operand(count + i), padding);
  return builder.add(std::move(unpadded)).results();
}

}  // namespace

GraphPtr lower_windows(const GraphPtr& graph) { return expand_where(graph, &is_padded, &lower_window); }

}  // namespace rabbet::passes
