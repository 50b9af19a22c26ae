// Rebuilds a separated graph for a few of its lanes. Every region gets the number of the first lane as one more
// parameter, so that it can slice the values that have no axis where it needs them.

#include <algorithm>

#include "passes/batch/mask.h"
#include "passes/batch/separation.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

Type sliced_type(Type type, int64_t axis, const Slicing& slicing) {
  if (axis != kWhole) type.dims[axis] = type.dims[axis] / slicing.lanes * slicing.size;
  return type;
}

class Slicer {
 public:
  Slicer(Builder& builder, const Separation& separation, const Slicing& slicing, Value start)
      : builder_(builder),
        separation_(separation),
        graph_(*separation.graph),
        slicing_(slicing),
        start_(start),
        table_(graph_.value_count) {}

  // An argument for a parameter with an axis is already sliced and laid out.
  Values run(const Values& arguments, const Dims& result_axes) {
    for (size_t i = 0; i < graph_.parameters.size(); ++i) table_[graph_.parameters[i].id()] = arguments[i];
    for (const auto& node : graph_.nodes) {
      if (node->op == Op::Parameter) continue;
      builder_.set_location(node->location);
      if (separation_.nodes[node->id].axes.empty()) {
        copy_node(builder_, *node, table_);
      } else {
        std::ranges::copy(build(*node), table_.begin() + node->first_value);
      }
    }
    Values results;
    for (size_t i = 0; i < result_axes.size(); ++i) results.push_back(laid_out(graph_.results[i], result_axes[i]));
    return results;
  }

  // Slices `x`, the new value for `original`, along `axis`. If `x` is smaller than `original`, it is already sliced.
  Value slice_of(Value x, Value original, int64_t axis) {
    if (x.type() != original.type()) return x;
    const Value zero = builder_.splat(start_.type(), 0);
    const int64_t elements_in_lane = x.dims()[axis] / slicing_.lanes;
    Values starts(x.type().rank(), zero);
    starts[axis] =
        builder_.binary(Op::Multiply, start_, builder_.splat(start_.type(), static_cast<double>(elements_in_lane)));
    return builder_.dynamic_slice(x, starts, sliced_type(x.type(), axis, slicing_).dims);
  }

  Value lay_out(Value x, int64_t axis) { return slicing_.is_batch_last ? batch_to_last(builder_, x, axis) : x; }

 private:
  bool has_axis(Value x) const { return separation_.axes[x.id()] != kWhole; }

  Value laid_out(Value x, int64_t axis) {
    return axis == kWhole || has_axis(x) ? table_[x.id()] : lay_out(slice_of(table_[x.id()], x, axis), axis);
  }

  Values build(const Node& node) {
    const Separation::Use& use = separation_.nodes[node.id];
    std::vector<Type> types;
    for (const Value result : node.results())
      types.push_back(sliced_type(result.type(), use.result_axis(node, result.index), slicing_));
    // A scan's inputs are read a step at a time, so only that step is transposed to the new layout.
    if (node.op == Op::DynamicSlice && !has_axis(node.operand(0))) {
      Values operands = looked_up(table_, node.operands);
      operands[0] = slice_of(operands[0], node.operand(0), use.axes[0]);
      return {lay_out(builder_.add(shrunk(node, std::move(operands), std::move(types))).result(), use.axes.back())};
    }
    Values operands;
    for (size_t i = 0; i < node.operands.size(); ++i) operands.push_back(laid_out(node.operand(i), use.axes[i]));
    if (is_control_flow(node)) return build_control_flow(node, std::move(operands));
    if (node.op == Op::Barrier) return builder_.add({.op = Op::Barrier, .operands = std::move(operands)}).results();
    if (slicing_.is_batch_last) return with_batch_last(builder_, node, use, std::move(operands), std::move(types));
    return builder_.add(shrunk(node, std::move(operands), std::move(types))).results();
  }

  Values build_control_flow(const Node& node, Values operands) {
    const Separation::Use& use = separation_.nodes[node.id];
    const Dims result_axes(use.axes.begin() + std::ssize(node.operands), use.axes.end());
    operands.push_back(start_);
    Node sliced = {.op = node.op, .operands = operands};
    const bool is_loop = node.op == Op::While;
    for (const Separation& region : use.regions) {
      Builder inner(region.graph->name);
      Values parameters;
      for (size_t i = is_loop ? 0 : 1; i < operands.size(); ++i)
        parameters.push_back(inner.parameter(operands[i].type()));
      const bool is_condition = is_loop && sliced.regions.empty();
      Values results =
          Slicer(inner, region, slicing_, parameters.back()).run(parameters, is_condition ? Dims{kWhole} : result_axes);
      if (is_loop && !is_condition) results.push_back(parameters.back());
      sliced.regions.push_back(inner.finish(std::move(results)));
    }
    if (is_loop) {
      sliced.types = types_of(operands);
      const Node* any = any_of_mask(sliced);
      if (any != nullptr && any->operand(0).type().size() == 1) sliced.regions[1] = unmasked_body(sliced);
    }
    Values results = builder_.add(std::move(sliced)).results();
    results.resize(node.types.size());
    return results;
  }

  Builder& builder_;
  const Separation& separation_;
  const Graph& graph_;
  const Slicing& slicing_;
  Value start_;
  Values table_;
};

}  // namespace

Values build_slice(Builder& builder, const Separation& separation, const Slicing& slicing, Value start,
                   const Values& arguments, const Dims& result_axes) {
  Slicer slicer(builder, separation, slicing, start);
  Values entered = arguments;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Value parameter = separation.graph->parameters[i];
    const int64_t axis = separation.axes[parameter.id()];
    if (axis != kWhole) entered[i] = slicer.lay_out(slicer.slice_of(arguments[i], parameter, axis), axis);
  }
  Values results = slicer.run(entered, result_axes);
  for (size_t i = 0; i < results.size(); ++i) {
    if (slicing.is_batch_last && result_axes[i] != kWhole)
      results[i] = batch_from_last(builder, results[i], result_axes[i]);
  }
  return results;
}

}  // namespace rabbet::passes
