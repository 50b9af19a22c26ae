#include <limits>

#include "ir/infer/checks.h"

namespace rabbet::infer {
namespace {

struct ReductionConstraints {
  std::string_view count, shapes, initial_values, region;
};

// Checks operands of the form (inputs..., initial values...) and their region, and returns the inputs.
std::span<const Value> reduced_inputs(const Node& node, const ReductionConstraints& constraints) {
  require(!node.operands.empty() && node.operands.size() % 2 == 0, node, constraints.count,
          "there must be inputs and an initial value for each, got {} operands", node.operands.size());
  const auto inputs = std::span(node.operands).first(node.operands.size() / 2);
  for (size_t i = 0; i < inputs.size(); ++i) {
    require_same_dims(node, constraints.shapes, inputs[0].type(), inputs[i].type());
    require_type(node, constraints.initial_values, "the initial value", node.operand(inputs.size() + i).type(),
                 {inputs[i].element(), {}});
  }
  require_combiner(node, constraints.region, *node.regions[0], inputs);
  return inputs;
}

Types reshaped(std::span<const Value> inputs, const Dims& dims) {
  Types types;
  for (const Value input : inputs) types.push_back({input.element(), dims});
  return types;
}

Dims window_counts(const Node& node, const Type& operand) {
  const Window& window = node.attrs<Window>();
  require_count(node, "C4", "window_dimensions", window.size(), operand.rank());
  Dims counts(window.size());
  for (size_t axis = 0; axis < window.size(); ++axis) {
    require(window[axis].size > 0, node, "C5", "window sizes must be positive, got {}", window[axis].size);
    counts[axis] = window_count(node, {"C7", "C9", "C11"}, window[axis], operand.dims[axis]);
  }
  return counts;
}

}  // namespace

Types reduce(const Node& node) {
  const auto inputs = reduced_inputs(node, {"C3", "C1", "C2", "C6"});
  const Type& input = inputs[0].type();
  const Dims& axes = node.attrs<AxesAttrs>().axes;
  require_axes(node, "C4", "dimensions", axes, input.rank());
  require_ascending(node, "C5", "dimensions", axes);
  return reshaped(inputs, pick(input.dims, other_axes(input.rank(), axes)));
}

Types reduce_window(const Node& node) {
  const auto inputs = reduced_inputs(node, {"C1", "C2", "C3", "C13"});
  return reshaped(inputs, window_counts(node, inputs[0].type()));
}

Types patches(const Node& node) {
  Type type = {node.operand(0).element(), window_counts(node, node.operand(0).type())};
  for (const WindowAxis& axis : node.attrs<Window>()) type.dims.push_back(axis.size);
  return one(type);
}

Types select_and_scatter(const Node& node) {
  const Type& operand = node.operand(0).type();
  const Type& source = node.operand(1).type();
  const Type scalar = {operand.element, {}};
  require_same_element(node, "C1", operand, source);
  for (const WindowAxis& axis : node.attrs<Window>()) {
    require(axis.base_dilation == 1 && axis.window_dilation == 1, node, "", "the window must not be dilated");
  }
  require_type(node, "C2", "the source", source, {operand.element, window_counts(node, operand)});
  require_type(node, "C3", "the initial value", node.operand(2).type(), scalar);
  require_signature(node, "C9", "the selecting region", *node.regions[0], {scalar, scalar},
                    one({ElementType::Pred, {}}));
  require_combiner(node, "C10", *node.regions[1], std::span(node.operands).first(1));
  return one(operand);
}

Types scan(const Node& node) {
  const Type& operand = reduced_inputs(node, {})[0].type();
  require_axis(node, "", "the axis", node.attrs<ScanAttrs>().axis, operand.rank());
  return one(operand);
}

Types segment_reduce(const Node& node) {
  const Type &terms = node.operand(0).type(), &initial = node.operand(1).type();
  require(terms.rank() > 0 && initial.rank() > 0, node, "", "both arrays must have rows, got {} and {}", terms,
          initial);
  Type expected = terms;
  expected.dims[0] = initial.dims[0];
  require_type(node, "", "the initial values", initial, expected);
  require_type(node, "", "the offsets", node.operand(2).type(), {ElementType::S32, {initial.dims[0] + 1}});
  require_combiner(node, "", *node.regions[0], std::span(node.operands).first(1));
  return one(initial);
}

Types sort(const Node& node) {
  require(!node.operands.empty(), node, "C1", "there must be an input");
  const Type& first = node.operand(0).type();
  Types pairs;
  for (const Value input : node.operands) {
    require_same_dims(node, "C3", first, input.type());
    pairs.insert(pairs.end(), 2, Type{input.element(), {}});
  }
  require_axis(node, "C4", "dimension", node.attrs<SortAttrs>().axis, first.rank());
  require_signature(node, "C5", "the comparator", *node.regions[0], pairs, one({ElementType::Pred, {}}));
  return types_of(node.operands);
}

Types top_k(const Node& node) {
  Type values = node.operand(0).type();
  const int64_t k = node.attrs<TopKAttrs>().k;
  require(values.rank() > 0, node, "", "the operand must have an axis, got {}", values);
  require(0 <= k && k <= values.dims.back(), node, "", "k must lie between 0 and the last size of {}, got {}", values,
          k);
  require(values.dims.back() - 1 <= std::numeric_limits<int32_t>::max(), node, "",
          "the last axis of {} is too long for s32 indices", values);
  values.dims.back() = k;
  return {values, values.with(ElementType::S32)};
}

Types map(const Node& node) {
  require(!node.operands.empty(), node, "C2", "there must be an input");
  const Type& first = node.operand(0).type();
  for (const Value input : node.operands) require_same_dims(node, "C1", first, input.type());
  const Graph& region = *node.regions[0];
  require_count(node, "C4", "the computation's results", region.results.size(), 1);
  const ElementType element = region.results[0].element();
  require_family(node, "the computation's result", region.results[0].type(), kAnyElement);
  require_signature(node, "C4", "the computation", region, reshaped(node.operands, {}), one({element, {}}));
  return one(first.with(element));
}

}  // namespace rabbet::infer
