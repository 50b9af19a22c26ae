// A convolution whose input is dilated by d meets only every d-th tap of its kernel at each place: the others fall in
// holes. The places that meet the same taps are a phase, and each phase is a plain convolution.

#include <utility>

#include "base/arithmetic.h"
#include "passes/respell.h"

namespace rabbet::passes {
namespace {

class Phases {
 public:
  Phases(Builder& builder, const Node& node)
      : builder_(builder), node_(node), attrs_(node.attrs<ConvolutionAttrs>()), type_(node.type()) {
    Dims reversed;
    for (size_t i = 0; i < attrs_.window.size(); ++i) {
      int64_t& extent = type_.dims[attrs_.output_spatial[i]];
      extent = ceil_divide(extent, attrs_.window[i].base_dilation);
      if (std::exchange(attrs_.window[i].reversed, false)) reversed.push_back(attrs_.kernel_spatial[i]);
    }
    kernel_ = builder.reverse(node.operand(1), std::move(reversed));
  }

  // The result at the places of `phase`, which so far says where they are along the first spatial axes.
  Value interleave(const Dims& phase) {
    const size_t i = phase.size();
    if (i == attrs_.window.size()) return with_holes(phase, convolve(phase));
    const int64_t axis = attrs_.output_spatial[i];
    Values parts;
    for (int64_t place = 0; place < attrs_.window[i].base_dilation; ++place)
      parts.push_back(interleave(concatenated(phase, Dims{place})));
    if (parts.size() == 1) return parts.front();

    Dims apart = parts.front().dims(), together = apart;
    apart.insert(apart.begin() + axis + 1, 1);
    together[axis] *= std::ssize(parts);
    for (Value& part : parts) part = builder_.reshape(part, apart);
    const Value whole = builder_.reshape(builder_.concatenate(std::move(parts), axis + 1), std::move(together));
    return builder_.slice_axis(whole, axis, 0, node_.type().dims[axis]);
  }

 private:
  int64_t first_tap(const Dims& phase, size_t i) const {
    const WindowAxis& axis = attrs_.window[i];
    return round_up(phase[i] - axis.pad_low, axis.base_dilation) - (phase[i] - axis.pad_low);
  }

  Value convolve(const Dims& phase) {
    ConvolutionAttrs attrs = attrs_;
    Dims starts(kernel_.dims().size()), strides(starts.size(), 1);
    for (size_t i = 0; i < phase.size(); ++i) {
      const WindowAxis& axis = attrs_.window[i];
      const int64_t first = first_tap(phase, i), taps = ceil_divide(axis.size - first, axis.base_dilation);
      if (taps <= 0) return builder_.splat(type_, 0);
      starts[attrs.kernel_spatial[i]] = first;
      strides[attrs.kernel_spatial[i]] = axis.base_dilation;
      const int64_t low = (axis.pad_low - phase[i] - first) / axis.base_dilation;
      const int64_t covered = type_.dims[attrs.output_spatial[i]] + taps - 1;
      attrs.window[i] = {
          .size = taps, .pad_low = low, .pad_high = covered - low - node_.operand(0).dims()[attrs.input_spatial[i]]};
    }
    const Value kernel = builder_.slice(kernel_, std::move(starts), kernel_.dims(), std::move(strides));
    return builder_
        .add({.op = Op::Convolution, .operands = {node_.operand(0), kernel}, .types = {type_}, .attributes = attrs})
        .result();
  }

  // A hole is a zero, and that times an infinite tap is NaN.
  Value with_holes(const Dims& phase, Value sums) {
    if (!is(type_.element, kFloat)) return sums;
    const Value times_zero = builder_.binary(Op::Multiply, kernel_, builder_.splat(kernel_.type(), 0));
    const Dims order = concatenated(attrs_.kernel_spatial, Dims{attrs_.kernel_output, attrs_.kernel_input});
    const Value by_tap = builder_.reduce(Op::Add, builder_.transpose(times_zero, order), {std::ssize(order) - 1});

    const Type index = {ElementType::S32, by_tap.dims()};
    Value is_met = builder_.splat({ElementType::Pred, index.dims}, 1);
    for (size_t i = 0; i < phase.size(); ++i) {
      const auto number = [&](int64_t value) { return builder_.splat(index, static_cast<double>(value)); };
      const Value tap = builder_.iota(index, static_cast<int64_t>(i));
      const Value rest = builder_.binary(Op::Remainder, tap, number(attrs_.window[i].base_dilation));
      is_met = builder_.binary(Op::And, is_met, builder_.compare(Comparison::Eq, rest, number(first_tap(phase, i))));
    }
    const Value missed = builder_.select(is_met, builder_.splat(by_tap.type(), 0), by_tap);
    const Value by_feature = builder_.reduce(Op::Add, missed, all_axes(std::ssize(phase)));
    return builder_.binary(Op::Add, sums, builder_.broadcast(by_feature, type_.dims, {attrs_.output_feature}));
  }

  Builder& builder_;
  const Node& node_;
  ConvolutionAttrs attrs_;
  Type type_;  // Of each phase.
  Value kernel_;
};

}  // namespace

int64_t count_phases(const Node& convolution) {
  const ElementType element = convolution.type().element;
  const bool is_float = element == ElementType::F32 || element == ElementType::F64;
  if (!is_float && !is(element, kInteger)) return 1;
  if (convolution.operand(1).element() != element || convolution.operand(0).type().size() == 0) return 1;
  int64_t phases = 1;
  for (const WindowAxis& axis : convolution.attrs<ConvolutionAttrs>().window) {
    if (axis.stride != 1 || axis.window_dilation != 1) return 1;
    if (__builtin_mul_overflow(phases, axis.base_dilation, &phases)) return 1;
  }
  return phases;
}

Value convolve_in_phases(Builder& builder, const Node& convolution) {
  return Phases(builder, convolution).interleave({});
}

}  // namespace rabbet::passes
