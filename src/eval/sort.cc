#include <algorithm>

#include "base/function_ref.h"
#include "eval/elements.h"
#include "eval/ops.h"
#include "eval/region.h"

namespace rabbet::eval {
namespace {

// The offsets of a line of elements, in their sorted order. Merging is stable, and is safe with any comparator.
std::vector<int64_t> sort_line(int64_t origin, int64_t stride, int64_t length,
                               FunctionRef<bool(int64_t, int64_t)> precedes) {
  std::vector<int64_t> offsets(length);
  std::vector<int64_t> merged(length);
  for (int64_t k = 0; k < length; ++k) offsets[k] = origin + k * stride;
  const auto at = [&](int64_t k) { return offsets.begin() + std::min(k, length); };
  for (int64_t run = 1; run < length; run *= 2) {
    for (int64_t k = 0; k < length; k += 2 * run) {
      std::merge(at(k), at(k + run), at(k + run), at(k + 2 * run), merged.begin() + k, precedes);
    }
    offsets.swap(merged);
  }
  return offsets;
}

}  // namespace

Literals sort(const Node& node, Operands operands, const Hooks& hooks) {
  const int64_t axis = node.attrs<SortAttrs>().axis;
  const Type& type = node.type();
  const int64_t stride = strides_of(type.dims)[axis];
  const std::vector<Elements> inputs = elements_of(operands);
  std::vector<Elements> results = elements_of(node.types);

  Region comparator(*node.regions[0], hooks);
  const auto precedes = [&](int64_t a, int64_t b) {
    for (size_t k = 0; k < inputs.size(); ++k) {
      comparator.set_argument(2 * k, inputs[k].get(a));
      comparator.set_argument(2 * k + 1, inputs[k].get(b));
    }
    comparator.run();
    return comparator.result().real != 0;
  };

  Walk lines = Walk::along(type.dims, other_axes(type.rank(), Dims{axis}));
  for (int64_t line = 0; line < lines.size(); ++line) {
    const int64_t origin = lines.next();
    const std::vector<int64_t> sorted = sort_line(origin, stride, type.dims[axis], precedes);
    for (size_t k = 0; k < inputs.size(); ++k) {
      for (size_t i = 0; i < sorted.size(); ++i) results[k].set(origin + i * stride, inputs[k].get(sorted[i]));
    }
  }
  return literals_of(results);
}

Literals top_k(const Node& node, const Literal& x) {
  const auto [k, largest] = node.attrs<TopKAttrs>();
  const CompareAttrs order{largest ? Comparison::Gt : Comparison::Lt, /*total_order=*/true};
  const ElementInfo& element = info(x.type().element);
  const Elements input(x);
  Elements values(node.types[0]);
  Elements indices(node.types[1]);

  const int64_t length = x.type().dims.back();
  for (int64_t line = 0, lines = x.type().size() / length; line < lines; ++line) {
    const std::vector<int64_t> sorted = sort_line(line * length, 1, length, [&](int64_t a, int64_t b) {
      return compare(order, element, input.get(a), input.get(b));
    });
    for (int64_t i = 0; i < k; ++i) {
      values.set(line * k + i, input.get(sorted[i]));
      indices.set(line * k + i, {static_cast<uint64_t>(sorted[i] - line * length)});
    }
  }
  return {values.literal(), indices.literal()};
}

}  // namespace rabbet::eval
