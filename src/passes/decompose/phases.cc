// A transposed convolution has an input with d - 1 holes after each element, so at each place only every d-th tap of
// its kernel meets a number. The places that meet the same taps are a phase. With d = 2 and a kernel [p q r s]:
//
//   y[2i - 1] = q x[i] + s x[i+1]
//   y[2i]     = p x[i] + r x[i+1]
//
// That is one plain convolution with half the taps and twice the output features, which are then interleaved (the
// sub-pixel form). If d does not divide the kernel's size, some phases have a tap more, and are a convolution apart.

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "ir/term.h"
#include "passes/decompose.h"

namespace rabbet::passes {
namespace {

// Along one axis, the phases whose first taps are in [first, first + count). Each of them has `taps` taps.
struct Band {
  int64_t first = 0, count = 0, taps = 0;
};

// The bands in the order of their output positions, which is that of decreasing first taps.
std::vector<Band> bands_of(const WindowAxis& axis) {
  const int64_t longer = axis.size % axis.base_dilation, taps = axis.size / axis.base_dilation;
  std::vector<Band> bands = {{longer, axis.base_dilation - longer, taps}};
  if (longer > 0) bands.push_back({0, longer, taps + 1});
  return bands;
}

class Phases {
 public:
  Phases(Builder& builder, const Node& node)
      : builder_(builder),
        node_(node),
        attrs_(node.attrs<ConvolutionAttrs>()),
        rank_(std::ssize(attrs_.window)),
        groups_(attrs_.feature_groups * attrs_.batch_groups),
        features_(node.type().dims[attrs_.output_feature] / groups_) {
    const Dims order = concatenated(attrs_.kernel_spatial, Dims{attrs_.kernel_input, attrs_.kernel_output});
    Dims reversed;
    for (int64_t i = 0; i < rank_; ++i) {
      const WindowAxis& axis = attrs_.window[i];
      if (axis.reversed) reversed.push_back(i);
      // Block b has the d places up to b * d + pad_low, whose first taps meet the input's element b.
      const int64_t first = ceil_divide(-axis.pad_low, axis.base_dilation);
      const int64_t last =
          ceil_divide(node.type().dims[attrs_.output_spatial[i]] - 1 - axis.pad_low, axis.base_dilation);
      first_blocks_.push_back(first);
      blocks_.push_back(last - first + 1);
    }
    kernel_ = builder.reverse(builder.transpose(node.operand(1), order), std::move(reversed));
  }

  Value run() {
    const Value apart = join({});
    // From [batch, blocks..., group, phases..., feature] to [batch, (block, phase)..., (group, feature)].
    Dims order = {0}, dims = {apart.dims().front()}, starts = {0};
    for (int64_t i = 0; i < rank_; ++i) {
      const WindowAxis& axis = attrs_.window[i];
      order.insert(order.end(), {1 + i, rank_ + 2 + i});
      dims.push_back(blocks_[i] * axis.base_dilation);
      starts.push_back(axis.base_dilation - 1 - first_blocks_[i] * axis.base_dilation - axis.pad_low);
    }
    order.insert(order.end(), {rank_ + 1, 2 * rank_ + 2});
    dims.push_back(groups_ * features_);
    starts.push_back(0);
    Dims limits = pick(node_.type().dims, output_order());
    for (size_t axis = 0; axis < limits.size(); ++axis) limits[axis] += starts[axis];
    const Value whole = builder_.reshape(builder_.transpose(apart, order), dims);
    return builder_.transpose(builder_.slice(whole, starts, limits), inverse_permutation(output_order()));
  }

 private:
  Dims output_order() const {
    return concatenated(concatenated(Dims{attrs_.output_batch}, attrs_.output_spatial), Dims{attrs_.output_feature});
  }

  // The sums for all the phases that are in `chosen` bands along the first axes.
  Value join(const std::vector<Band>& chosen) {
    const int64_t axis = std::ssize(chosen);
    if (axis == rank_) return convolve(chosen);
    Values parts;
    for (const Band& band : bands_of(attrs_.window[axis])) {
      std::vector<Band> more = chosen;
      more.push_back(band);
      parts.push_back(join(more));
    }
    return builder_.concatenate(std::move(parts), rank_ + 2 + axis);
  }

  // The taps of `bands`, as [taps..., input feature, group, phases..., feature].
  Value taps_of(const std::vector<Band>& bands) {
    const int64_t inputs = kernel_.dims()[rank_];
    PadAttrs padding = {Dims(rank_ + 2), Dims(rank_ + 2), Dims(rank_ + 2)};
    Dims split, starts, limits, taps, phases;
    for (int64_t i = 0; i < rank_; ++i) {
      const auto [size, dilation] = std::pair(attrs_.window[i].size, attrs_.window[i].base_dilation);
      padding.high[i] = round_up(size, dilation) - size;
      split.insert(split.end(), {ceil_divide(size, dilation), dilation});
      starts.insert(starts.end(), {0, bands[i].first});
      limits.insert(limits.end(), {bands[i].taps, bands[i].first + bands[i].count});
      taps.push_back(2 * i);
      phases.push_back(2 * i + 1);
    }
    const Dims features = {inputs, groups_, features_};
    const Value padded = builder_.pad(kernel_, builder_.splat(Type{kernel_.element(), {}}, 0), padding);
    const Value chosen = builder_.slice(builder_.reshape(padded, concatenated(split, features)),
                                        concatenated(starts, Dims(3)), concatenated(limits, features));
    const Dims order =
        concatenated(concatenated(taps, Dims{2 * rank_, 2 * rank_ + 1}), concatenated(phases, Dims{2 * rank_ + 2}));
    return builder_.transpose(builder_.reverse(chosen, phases), order);
  }

  // Gives [batch, blocks..., group, phases..., feature].
  Value convolve(const std::vector<Band>& bands) {
    const Value taps = taps_of(bands);
    const Dims outputs(taps.dims().begin() + rank_ + 1, taps.dims().end());
    const Dims places = concatenated(Dims{node_.type().dims[attrs_.output_batch]}, blocks_);
    const Type type = {node_.type().element, concatenated(places, outputs)};
    if (taps.type().size() == 0) return with_holes(builder_.splat(type, 0), {});

    ConvolutionAttrs attrs = attrs_;
    attrs.kernel_spatial = all_axes(rank_);
    attrs.kernel_input = rank_;
    attrs.kernel_output = rank_ + 1;
    for (int64_t i = 0; i < rank_; ++i) {
      const int64_t covered = blocks_[i] + bands[i].taps - 1, given = node_.operand(0).dims()[attrs.input_spatial[i]];
      attrs.window[i] = {
          .size = bands[i].taps, .pad_low = -first_blocks_[i], .pad_high = covered + first_blocks_[i] - given};
    }
    const Dims kernel =
        concatenated(Dims(taps.dims().begin(), taps.dims().begin() + rank_ + 1), Dims{product(outputs)});
    const Dims dims = pick(concatenated(places, Dims{product(outputs)}), inverse_permutation(output_order()));
    const Value sums = builder_
                           .add({.op = Op::Convolution,
                                 .operands = {node_.operand(0), builder_.reshape(taps, kernel)},
                                 .types = {{type.element, dims}},
                                 .attributes = attrs})
                           .result();
    return with_holes(builder_.reshape(builder_.transpose(sums, output_order()), type.dims), taps);
  }

  // A hole is a zero, and zero times an infinite or NaN tap is NaN. This adds the NaNs that skipping the holes would
  // lose. The taps that meet holes are those of the kernel that are not in `taps`.
  Value with_holes(Value sums, Value taps) {
    if (!is(sums.element(), kFloat)) return sums;
    const auto count_infinite = [&](Value x) {
      const Value is_infinite = builder_.unary(Op::Not, builder_.unary(Op::IsFinite, x));
      return Term(builder_,
                  builder_.reduce(Op::Add, builder_.convert(is_infinite, ElementType::S32), all_axes(rank_ + 1)));
    };
    const Dims outputs(sums.dims().begin() + rank_ + 1, sums.dims().end());
    Term missed = count_infinite(kernel_).reshaped({groups_, features_}).broadcast(outputs, {0, rank_ + 1});
    if (taps) missed = missed - count_infinite(taps);
    const Term zero = missed.filled(0).to(sums.element());
    const Term extra = (missed > 0).select(zero.filled(NAN), zero);
    return extra.with(sums) + extra.broadcast(sums.dims(), other_axes(sums.type().rank(), all_axes(rank_ + 1)));
  }

  Builder& builder_;
  const Node& node_;
  const ConvolutionAttrs& attrs_;
  int64_t rank_;                // The number of spatial axes.
  int64_t groups_, features_;   // The output features are this many groups of this many.
  Dims first_blocks_, blocks_;  // Along each axis: the first block that the result needs, and how many it needs.
  Value kernel_;                // As [taps..., input feature, output feature].
};

}  // namespace

int64_t count_phase_convolutions(const Node& convolution) {
  const ElementType element = convolution.type().element;
  const bool is_float = element == ElementType::F32 || element == ElementType::F64;
  if (!is_float && !is(element, kInteger)) return 0;
  const auto is_empty = [](Value x) { return x.type().size() == 0; };
  if (is(convolution.operand(1).element(), kFloat) != is_float || std::ranges::any_of(convolution.operands, is_empty) ||
      is_empty(convolution.result())) {
    return 0;
  }
  int64_t count = 1;
  bool has_holes = false;
  for (const WindowAxis& axis : convolution.attrs<ConvolutionAttrs>().window) {
    if (axis.stride != 1 || axis.window_dilation != 1 || count > INT32_MAX) return 0;
    count *= std::ssize(bands_of(axis));
    has_holes |= axis.base_dilation > 1;
  }
  return has_holes ? count : 0;
}

Value convolve_in_phases(Builder& builder, const Node& convolution) { return Phases(builder, convolution).run(); }

}  // namespace rabbet::passes
