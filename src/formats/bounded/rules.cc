// For each op on padded arrays: how the sizes of its results follow, and which padding must be masked first.

#include <algorithm>

#include "formats/bounded/padded.h"
#include "formats/bounded/sizes.h"
#include "formats/known_integers.h"
#include "ir/reducer.h"

namespace rabbet::formats::bounded {
namespace {

Values sizes_at(const Values& sizes, const Dims& axes) {
  Values picked;
  for (const int64_t axis : axes) picked.push_back(sizes[axis]);
  return picked;
}

Term not_negative(Term size) { return size.apply(Op::Maximum, size.filled(0)); }

Term dilated(Term size, int64_t dilation) {
  return dilation == 1 ? size : not_negative((size - 1) * number(size.builder(), dilation) + 1);
}

// The number of windows that fit in an axis of `size`. Null if `size` is null, which means static.
Value count_windows(Builder& builder, Value size, const WindowAxis& window) {
  if (!size || window == WindowAxis()) return size;
  const Term padded = dilated({builder, size}, window.base_dilation) + number(builder, window.pad_low) +
                      number(builder, window.pad_high);
  const Term stride = number(builder, window.stride);
  return not_negative(padded - dilated(number(builder, window.size), window.window_dilation) + stride) / stride;
}

// Ops that set sizes.

// Clamps `given` to [0, bound] for use as a size, or returns null if it is the constant `bound`. A size that was just
// read from `x` maps back to the same SSA value, which lets a reshape see that it need not move elements.
Value checked_size(const Site& site, const Padded& x, Value given, int64_t bound) {
  constexpr int kDeepestSize = 16;
  if (!given.dims().empty() || !is(given.element(), kInteger)) {
    throw invalid(site.node.location, "a size must be an integer, got {}", given.type());
  }
  if (known_integers(given, kDeepestSize) == Dims{bound}) return {};
  for (const int64_t axis : x.dynamic_axes()) {
    if (given.op() == Op::Convert && given->operand(0) == x.sizes[axis] && x.array.dims()[axis] <= bound)
      return x.sizes[axis];
  }
  return not_negative(Term(site.builder, given).to(ElementType::S64)).apply(Op::Minimum, number(site.builder, bound));
}

// The sizes that a kSetSizes or kReshapeToSizes call takes after its first operand.
Values given_sizes(const Site& site) {
  const Type& type = site.node.type();
  if (std::ssize(site.operands) != type.rank() + 1)
    throw invalid(site.node.location, "each axis of {} needs a size", type);
  Values sizes;
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    sizes.push_back(checked_size(site, site.operands.front(), site.operands[axis + 1].array, type.dims[axis]));
  }
  return sizes;
}

PaddedList pad_reshape(const Site& site, Dims candidates) {
  const Padded& x = site.operands.front();
  const Type& type = site.node.type();
  if (x.array.type().size() != type.size() || !x.is_dynamic()) {
    return {Padded::full(site.builder.reshape(x.array, type.dims))};
  }
  std::erase_if(candidates, [&](int64_t axis) { return axis < 0 || axis >= type.rank(); });
  return {reshape(site.builder, x, type.dims, infer_reshaped_sizes(site, candidates))};
}

// Ops that move elements.

PaddedList pad_broadcast(const Site& site) {
  const Padded& x = site.operands.front();
  const Dims &axes = site.node.attrs<AxesAttrs>().axes, &dims = site.node.type().dims;
  Values sizes(dims.size());
  for (const int64_t axis : x.dynamic_axes()) {
    if (dims[axes[axis]] == x.array.dims()[axis]) sizes[axes[axis]] = x.sizes[axis];
  }
  return site.copy(sizes);
}

// Reversing puts the padding first, so a slice then shifts the real elements back to the start.
PaddedList pad_reverse(const Site& site) {
  const Padded& x = site.operands.front();
  Values starts(x.sizes.size());
  for (const int64_t axis : site.node.attrs<AxesAttrs>().axes) {
    if (x.sizes[axis]) starts[axis] = number(site.builder, x.array.dims()[axis]) - size_of(site.builder, x, axis);
  }
  return {{slice_past_end(site.builder, site.copy({}).front().array, starts, x.array.dims()), x.sizes}};
}

// As in XLA, a slice of one element is static.
PaddedList pad_slice(const Site& site) {
  Builder& builder = site.builder;
  const Padded& x = site.operands.front();
  const auto& [starts, limits, strides] = site.node.attrs<SliceAttrs>();
  Values sizes = x.sizes;
  for (const int64_t axis : x.dynamic_axes()) {
    const int64_t length = site.node.type().dims[axis];
    if (length == x.array.dims()[axis]) continue;
    const Term end = size_of(builder, x, axis).apply(Op::Minimum, number(builder, limits[axis]));
    sizes[axis] =
        length == 1 ? Value() : count_windows(builder, end, {.stride = strides[axis], .pad_low = -starts[axis]});
  }
  return site.copy(sizes);
}

PaddedList pad_pad(Site& site) {
  Padded& x = site.operands.front();
  const auto& [low, high, interior] = site.node.attrs<PadAttrs>();
  Values sizes;
  for (size_t axis = 0; axis < low.size(); ++axis) {
    const WindowAxis window = {
        .pad_low = low[axis], .pad_high = high[axis], .base_dilation = std::min(interior[axis], INT64_MAX - 1) + 1};
    sizes.push_back(count_windows(site.builder, x.sizes[axis], window));
  }
  x.array = masked(site.builder, x, x.dynamic_axes(), site.operands[1].array);
  return site.copy(sizes);
}

// The rule for an op that treats all but the last `depth` axes as a batch. Only the batch axes may be dynamic.
PaddedList pad_batched(const Site& site, int64_t depth) {
  const int64_t batch_rank = site.node.operand(0).type().rank() - depth;
  Values sizes(batch_rank);
  for (size_t i = 0; i < site.operands.size(); ++i) {
    const Values& own = site.operands[i].sizes;
    site.require_full(i, other_axes(std::ssize(own), all_axes(batch_rank)));
    for (int64_t axis = 0; axis < batch_rank; ++axis) sizes[axis] = common_size(site.builder, sizes[axis], own[axis]);
  }
  PaddedList results = site.copy(sizes);
  for (Padded& result : results) result.sizes.resize(result.array.dims().size());
  return results;
}

// Reductions.

// Masks the padding along `axes` of a reduction's inputs, with the combiner's identity or the initial value. The
// operands are the inputs and then their initial values. Returns the inputs' sizes.
Values mask_terms(Site& site, const Dims& axes, bool prefers_identity) {
  const size_t count = site.operands.size() / 2;
  const Values sizes = site.common_sizes(count);
  const std::optional<Op> combiner = prefers_identity ? combiner_of(*site.regions.front()) : std::nullopt;
  for (size_t i = 0; i < count; ++i) {
    Value& array = site.operands[i].array;
    const std::optional<Literal> identity = combiner ? identity_of(*combiner, array.element()) : std::nullopt;
    const Value filler = identity ? site.builder.constant(*identity) : site.operands[count + i].array;
    array = masked(site.builder, {array, sizes}, axes, filler);
  }
  return sizes;
}

PaddedList pad_reduce(Site& site) {
  const Dims& axes = site.node.attrs<AxesAttrs>().axes;
  const Values sizes = mask_terms(site, axes, /*prefers_identity=*/true);
  return site.copy(sizes_at(sizes, other_axes(std::ssize(sizes), axes)));
}

// Masks with the initial value, not the identity, as that is what the window's own padding holds.
PaddedList pad_reduce_window(Site& site) {
  const auto& window = site.node.attrs<Window>();
  Values sizes = mask_terms(site, all_axes(std::ssize(window)), /*prefers_identity=*/false);
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = count_windows(site.builder, sizes[axis], window[axis]);
  return site.copy(sizes);
}

PaddedList pad_select_and_scatter(const Site& site) {
  const auto& window = site.node.attrs<Window>();
  for (int64_t axis = 0; axis < std::ssize(window); ++axis) {
    for (size_t i = 0; i < 2 && window[axis] != WindowAxis(); ++i) site.require_full(i, {axis});
  }
  return site.copy(site.common_sizes(2));
}

// Sorts with an extra pred operand that marks the real elements, and a comparator that puts those before the padding.
PaddedList pad_sort(const Site& site) {
  const Values sizes = site.common_sizes(site.operands.size());
  const int64_t axis = site.node.attrs<SortAttrs>().axis;
  if (!sizes[axis]) return site.copy(sizes);
  Builder order;
  order.set_location(site.node.location);
  Values keys;
  for (const Type& type : site.regions.front()->parameter_types()) keys.push_back(order.parameter(type));
  const Term is_first_real(order, order.parameter({ElementType::Pred, {}}));
  const Term is_second_real(order, order.parameter({ElementType::Pred, {}}));
  const Term is_before(order, order.splice(*site.regions.front(), keys).front());
  Node sort = {.op = Op::Sort,
               .operands = site.arrays(),
               .attributes = site.node.attributes,
               .regions = {order.finish({is_first_real & (is_before | is_second_real.apply(Op::Not))})}};
  const Padded all = {site.builder.splat(site.node.type().with(ElementType::Pred), 1), sizes};
  sort.operands.push_back(masked_with_zeros(site.builder, all, {axis}));
  PaddedList results;
  for (const Value sorted : site.builder.add(std::move(sort)).results()) results.push_back({sorted, sizes});
  results.pop_back();
  return results;
}

// Fills the padding with the value that sorts last, which in the total order of floats is a NaN. Ties go to the lower
// index, so real elements always come first.
PaddedList pad_top_k(Site& site) {
  Builder& builder = site.builder;
  const bool largest = site.node.attrs<TopKAttrs>().largest;
  Padded& x = site.operands.front();
  const ElementType element = x.array.element();
  const int64_t last = x.array.type().rank() - 1;
  std::optional<Literal> worst = identity_of(largest ? Op::Maximum : Op::Minimum, element);
  if (is(element, kFloat) && info(element).format.specials == Specials::Ieee) {
    worst = Literal::scalar_bits(element, UINT64_MAX >> (64 - bit_width(element) + (largest ? 0 : 1)));
  }
  if (!worst) throw site.unsupported(0, last);
  x.array = masked(builder, x, {last}, builder.constant(*worst));
  Values sizes = x.sizes;
  if (sizes[last]) sizes[last] = builder.binary(Op::Minimum, sizes[last], number(builder, site.node.type().dims[last]));
  return site.copy(sizes);
}

// Contractions. Both operands are masked along the contracting axes, as zero times a NaN would not be zero.

void share_sizes(Site& site, const Dims& lhs_axes, const Dims& rhs_axes) {
  for (size_t i = 0; i < lhs_axes.size(); ++i) {
    Value &lhs = site.operands[0].sizes[lhs_axes[i]], &rhs = site.operands[1].sizes[rhs_axes[i]];
    lhs = rhs = common_size(site.builder, lhs, rhs);
  }
}

PaddedList pad_dot(Site& site) {
  const auto& dot = site.node.attrs<DotAttrs>();
  const Dims lhs_paired = concatenated(dot.lhs_batch, dot.lhs_contracting);
  const Dims rhs_paired = concatenated(dot.rhs_batch, dot.rhs_contracting);
  share_sizes(site, lhs_paired, rhs_paired);
  Padded &lhs = site.operands[0], &rhs = site.operands[1];
  lhs.array = masked_with_zeros(site.builder, lhs, dot.lhs_contracting);
  rhs.array = masked_with_zeros(site.builder, rhs, dot.rhs_contracting);
  Values sizes = sizes_at(lhs.sizes, concatenated(dot.lhs_batch, other_axes(std::ssize(lhs.sizes), lhs_paired)));
  for (const int64_t axis : other_axes(std::ssize(rhs.sizes), rhs_paired)) sizes.push_back(rhs.sizes[axis]);
  return site.copy(sizes);
}

PaddedList pad_convolution(Site& site) {
  const auto& attrs = site.node.attrs<ConvolutionAttrs>();
  Padded &input = site.operands[0], &kernel = site.operands[1];
  site.require_full(1, attrs.kernel_spatial);
  if (attrs.batch_groups > 1) site.require_full(0, {attrs.input_batch});
  if (attrs.feature_groups > 1) site.require_full(0, {attrs.input_feature});
  if (attrs.feature_groups > 1) site.require_full(1, {attrs.kernel_input});
  if (attrs.feature_groups > 1 || attrs.batch_groups > 1) site.require_full(1, {attrs.kernel_output});
  share_sizes(site, {attrs.input_feature}, {attrs.kernel_input});
  input.array = masked_with_zeros(site.builder, input, concatenated(attrs.input_spatial, Dims{attrs.input_feature}));
  kernel.array = masked_with_zeros(site.builder, kernel, {attrs.kernel_input});
  Values sizes(input.sizes.size());
  sizes[attrs.output_batch] = input.sizes[attrs.input_batch];
  sizes[attrs.output_feature] = kernel.sizes[attrs.kernel_output];
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    sizes[attrs.output_spatial[i]] = count_windows(site.builder, input.sizes[attrs.input_spatial[i]], attrs.window[i]);
  }
  return site.copy(sizes);
}

PaddedList refuse(const Site& site) {
  const auto operand = std::ranges::find_if(site.operands, &Padded::is_dynamic);
  throw site.unsupported(operand - site.operands.begin(), operand->dynamic_axes().front());
}

PaddedList pad_custom_call(Site& site) {
  const Node& node = site.node;
  const std::string& target = node.attrs<CustomCallAttrs>().target;
  if (site.operands.empty() || (node.types.empty() && is_size_call(node))) {
    throw invalid(node.location, "{}: needs an operand and a result", target);
  }
  const Padded& x = site.operands.front();
  if (target == kSetSizes) return {{x.array, given_sizes(site)}};
  if (target == kReshapeToSizes) return {reshape(site.builder, x, node.type().dims, given_sizes(site))};
  if (target == kReshapeAlong) return pad_reshape(site, known_integers(site.operands.back().array).value_or(Dims()));
  if (target == kGetSizes) {
    PaddedList results = {Padded::full(x.array)};
    for (int64_t axis = 0; axis < std::ssize(x.sizes); ++axis) {
      results.push_back({size_of(site.builder, x, axis).to(ElementType::S32)});
    }
    return results;
  }
  if (target != "TopK" || node.types.empty() || node.type().rank() == 0) return refuse(site);
  const TopKAttrs attrs = {.k = node.type().dims.back()};
  const Node& top_k = site.builder.add({.op = Op::TopK, .operands = site.arrays(), .attributes = attrs});
  Site known = {site.builder, top_k, site.operands};
  return pad_top_k(known);
}

}  // namespace

bool is_size_call(const Node& node) {
  if (node.op != Op::CustomCall) return false;
  const std::string& target = node.attrs<CustomCallAttrs>().target;
  return target == kGetSizes || target == kSetSizes || target == kReshapeToSizes || target == kReshapeAlong;
}

PaddedList pad_node(Site& site) {
  const Node& node = site.node;
  if (has(node.op, kElementwise)) return site.copy(site.common_sizes(site.operands.size()));
  switch (node.op) {
    case Op::Map:
    case Op::AllReduce:
    case Op::Constrain: return site.copy(site.common_sizes(site.operands.size()));
    case Op::BatchNormInference: return site.copy(site.operands.front().sizes);
    case Op::Barrier: {
      PaddedList results = site.copy({});
      for (size_t i = 0; i < results.size(); ++i) results[i].sizes = site.operands[i].sizes;
      return results;
    }
    case Op::BitcastResize: return pad_batched(site, node.type().rank() < node.operand(0).type().rank() ? 1 : 0);
    case Op::Broadcast: return pad_broadcast(site);
    case Op::Reshape: return pad_reshape(site, all_axes(node.type().rank()));
    case Op::Transpose: return site.copy(sizes_at(site.operands.front().sizes, node.attrs<AxesAttrs>().axes));
    case Op::Reverse: return pad_reverse(site);
    case Op::Slice: return pad_slice(site);
    case Op::Pad: return pad_pad(site);
    case Op::Concatenate: return pad_concatenate(site);
    case Op::DynamicSlice: return pad_dynamic_slice(site);
    case Op::DynamicUpdateSlice: return pad_dynamic_update_slice(site);
    case Op::Gather: return pad_gather(site);
    case Op::Scatter: return pad_scatter(site);
    case Op::Reduce: return pad_reduce(site);
    case Op::ReduceWindow: return pad_reduce_window(site);
    case Op::SelectAndScatter: return pad_select_and_scatter(site);
    case Op::Scan: return site.copy(mask_terms(site, {node.attrs<ScanAttrs>().axis}, /*prefers_identity=*/true));
    case Op::Sort: return pad_sort(site);
    case Op::TopK: return pad_top_k(site);
    case Op::Dot: return pad_dot(site);
    case Op::Convolution: return pad_convolution(site);
    case Op::Fft: return pad_batched(site, std::ssize(node.attrs<FftAttrs>().lengths));
    case Op::Cholesky:
    case Op::TriangularSolve: return pad_batched(site, 2);
    case Op::CustomCall: return pad_custom_call(site);
    default: return refuse(site);
  }
}

}  // namespace rabbet::formats::bounded
