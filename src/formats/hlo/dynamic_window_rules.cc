// The custom calls that XLA's builder makes for windows over axes of dynamic size. The amount of "SAME" padding depends
// on that size, so the array is padded by the most that it could need, and then sliced at an offset computed at run
// time.

#include "formats/bounded/sizes.h"
#include "formats/hlo/rules.h"
#include "ir/term.h"

namespace rabbet::formats::hlo {
namespace {

// Applies "SAME" padding to `x` along `axis`, for as many windows as the bound of `result_axis` allows, and clears the
// padding in `window`. Returns the dynamic number of windows.
Value pad_as_same(const Site& site, Value& x, Value filler, int64_t axis, int64_t result_axis, WindowAxis& window) {
  Builder& builder = site.builder;
  constexpr int64_t kLargest = 1 << 20;
  const auto is_usual = [](int64_t number) { return number >= 1 && number <= kLargest; };
  if (axis >= x.type().rank() || !is_usual(window.size) || !is_usual(window.stride) ||
      !is_usual(window.window_dilation) || window.base_dilation != 1 ||
      site.type().dims[result_axis] > x.dims()[axis]) {
    throw site.unimplemented("no support for this window along the dynamic axis {} of {}", axis, x.type());
  }
  const int64_t span = (window.size - 1) * window.window_dilation + 1;
  const Term size = Term(builder, bounded::get_size(builder, x, axis)).to(ElementType::S64);
  const Term stride = size.filled(static_cast<double>(window.stride)), reach = size.filled(static_cast<double>(span));
  const Term count = (size + stride - 1) / stride;
  const Term low = ((count - 1) * stride + reach - size).apply(Op::Maximum, size.filled(0)) / 2;

  const Dims zeros(x.dims().size(), 0);
  PadAttrs most = {zeros, zeros, zeros};
  most.low[axis] = most.high[axis] = span;
  Values starts(zeros.size(), size.filled(0));
  starts[axis] = reach - low;
  Dims lengths = x.dims();
  lengths[axis] = std::min(site.type().dims[result_axis] - 1, lengths[axis] / window.stride) * window.stride + span;
  x = builder.dynamic_slice(builder.pad(x, filler, std::move(most)), starts, std::move(lengths));
  window.pad_low = window.pad_high = 0;
  return count;
}

// Calls pad_as_same() for each dynamic axis. The window's axes are `axes` of `x`, and `result_axes` of the result.
Values pad_windows(const Site& site, Value& x, Value filler, const Dims& axes, const Dims& result_axes,
                   Window& window) {
  if (window.size() != axes.size() || window.size() != result_axes.size()) {
    throw site.invalid("the window must have {} axes, got {}", axes.size(), window.size());
  }
  Values counts(site.type().rank());
  for (size_t i = 0; i < window.size(); ++i) {
    if (!contains(site.shape().bounded_axes, result_axes[i]) || window[i] == WindowAxis()) continue;
    counts[result_axes[i]] = pad_as_same(site, x, filler, axes[i], result_axes[i], window[i]);
  }
  return counts;
}

Item add_with_sizes(const Site& site, Node node, const Values& sizes) {
  node.types = {site.type()};
  Value result = site.builder.add(std::move(node)).result();
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis]) result = bounded::set_size(site.builder, result, axis, sizes[axis]);
  }
  return result;
}

Item import_convolution(const Site& site) {
  ConvolutionAttrs attrs = convolution_of(site);
  Values operands = site.arrays(2), sizes;
  if (site.get_or<std::string>("padding_type") == "PADDING_SAME") {
    const Value zero = site.builder.splat({operands[0].element(), {}}, 0);
    sizes = pad_windows(site, operands[0], zero, attrs.input_spatial, attrs.output_spatial, attrs.window);
  }
  return add_with_sizes(site, {.op = Op::Convolution, .operands = operands, .attributes = std::move(attrs)}, sizes);
}

Item import_pooling(const Site& site) {
  Window window = site.get_or<Window>("window");
  Values operands = site.arrays(2);
  const Dims callees = site.get_or<Dims>("called_computations"), axes = all_axes(site.type().rank());
  if (callees.size() != 1) throw site.invalid("there must be one called computation");
  const Values sizes = pad_windows(site, operands[0], operands[1], axes, axes, window);
  return add_with_sizes(site,
                        {.op = Op::ReduceWindow,
                         .operands = operands,
                         .attributes = std::move(window),
                         .regions = {site.callees[callees.front()].graph}},
                        sizes);
}

}  // namespace

std::optional<Item> import_dynamic_window(const Site& site) {
  const auto target = site.get_or<std::string>("custom_call_target");
  if (target == "DynamicConvolutionForward") return import_convolution(site);
  if (target == "DynamicReduceWindowSamePadding") return import_pooling(site);
  return std::nullopt;
}

}  // namespace rabbet::formats::hlo
