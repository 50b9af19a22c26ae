#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "passes/decompose.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// Reduces (value, offset) pairs to the one that `select` keeps. A negative offset is padding, or nothing yet.
GraphPtr selecting_region(const Graph& select, ElementType index) {
  Builder builder("select");
  const Type value = select.parameters[0].type();
  const Value kept = builder.parameter(value), kept_at = builder.parameter({index, {}});
  const Value next = builder.parameter(value), next_at = builder.parameter({index, {}});
  const Value zero = builder.splat({index, {}}, 0);
  const Value stays =
      builder.binary(Op::And, builder.compare(Comparison::Ge, kept_at, zero), builder.splice(select, {kept, next})[0]);
  const Value keeps = builder.binary(Op::Or, builder.compare(Comparison::Lt, next_at, zero), stays);
  return builder.finish({builder.select(keeps, kept, next), builder.select(keeps, kept_at, next_at)});
}

// The offset of the element that each window selects, or -1.
Value find_winners(Builder& builder, const Node& node, Value offsets) {
  Window window = node.attrs<Window>();
  const PadAttrs padding = take_padding(window);
  const Value anything = builder.splat({node.operand(0).element(), {}}, 0),
              nowhere = builder.splat({offsets.element(), {}}, -1);
  return builder
      .add({.op = Op::ReduceWindow,
            .operands = {builder.pad(node.operand(0), anything, padding), builder.pad(offsets, nowhere, padding),
                         anything, nowhere},
            .attributes = std::move(window),
            .regions = {selecting_region(*node.regions[0], offsets.element())}})
      .result(1);
}

// In how many windows an element may be, along each axis. Empty if they are dilated.
Dims covering_counts(const Window& window) {
  Dims counts;
  for (const WindowAxis& axis : window) {
    if (axis.base_dilation != 1 || axis.window_dilation != 1) return {};
    counts.push_back(ceil_divide(axis.size, axis.stride));
  }
  return counts;
}

// Gives each element of the operand one entry of `per_window`. Its window is found by counting `back` from the last
// window that starts at or before the element.
Value spread(Builder& builder, const Node& node, Value per_window, const Dims& back, double elsewhere) {
  const auto& window = node.attrs<Window>();
  Dims repeated, axes, covered;
  PadAttrs padding = {.interior = Dims(window.size())};
  for (size_t i = 0; i < window.size(); ++i) {
    axes.push_back(std::ssize(repeated));
    repeated.insert(repeated.end(), {per_window.dims()[i], window[i].stride});
    covered.push_back(per_window.dims()[i] * window[i].stride);
    padding.low.push_back(back[i] * window[i].stride - window[i].pad_low);
    padding.high.push_back(node.type().dims[i] - padding.low.back() - covered.back());
  }
  const Value tiled =
      builder.reshape(builder.broadcast(per_window, std::move(repeated), std::move(axes)), std::move(covered));
  return builder.pad(tiled, builder.splat({per_window.element(), {}}, elsewhere), std::move(padding));
}

}  // namespace

PadAttrs take_padding(Window& window) {
  PadAttrs padding;
  for (WindowAxis& axis : window) {
    padding.low.push_back(std::exchange(axis.pad_low, 0));
    padding.high.push_back(std::exchange(axis.pad_high, 0));
    padding.interior.push_back(std::exchange(axis.base_dilation, 1) - 1);
  }
  return padding;
}

Value with_explicit_padding(Builder& builder, Value input, ConvolutionAttrs& attrs) {
  const size_t rank = input.dims().size();
  PadAttrs padding = {Dims(rank), Dims(rank), Dims(rank)};
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    padding.low[attrs.input_spatial[i]] = std::exchange(attrs.window[i].pad_low, 0);
    padding.high[attrs.input_spatial[i]] = std::exchange(attrs.window[i].pad_high, 0);
    padding.interior[attrs.input_spatial[i]] = std::exchange(attrs.window[i].base_dilation, 1) - 1;
  }
  return builder.pad(input, builder.splat({input.element(), {}}, 0), std::move(padding));
}

Values expand_select_and_scatter(Builder& builder, const Node& node, int64_t most_covering) {
  const Dims& dims = node.type().dims;
  const int64_t size = node.type().size();
  const Value source = node.operand(1);
  const Value offsets =
      builder.reshape(builder.iota({size > INT32_MAX ? ElementType::S64 : ElementType::S32, {size}}, 0), dims);
  const Value winners = find_winners(builder, node, offsets);

  const Dims counts = covering_counts(node.attrs<Window>()), strides = strides_of(counts);
  const bool are_few = counts.size() == dims.size() && product(counts) <= most_covering;
  if (const GraphPtr combine = are_few ? vectorized(*node.regions[1], dims) : nullptr) {
    Value total = builder.broadcast(node.operand(2), dims);
    // The earliest window comes first.
    for (int64_t number = product(counts); number-- > 0;) {
      Dims back;
      for (size_t i = 0; i < counts.size(); ++i) back.push_back(number / strides[i] % counts[i]);
      const Value has_won = builder.compare(Comparison::Eq, spread(builder, node, winners, back, -1), offsets);
      total =
          builder.select(has_won, builder.splice(*combine, {total, spread(builder, node, source, back, 0)})[0], total);
    }
    return {total};
  }
  const Dims flat = {source.type().size()};
  const Node& scatter =
      builder.add({.op = Op::Scatter,
                   .operands = {builder.broadcast(node.operand(2), {size}), builder.reshape(winners, flat),
                                builder.reshape(source, flat)},
                   .attributes = ScatterAttrs{.axes = {.collapsed = {0}, .indexed = {0}, .index_vector = 1}},
                   .regions = {node.regions[1]}});
  return {builder.reshape(scatter.result(), dims)};
}

}  // namespace rabbet::passes
