#include "replay/fake_data.h"

#include <algorithm>
#include <random>
#include <unordered_map>

#include "runtime/allocator.h"

namespace rabbet::replay {
namespace {

constexpr int64_t kLargestInteger = 99;

// Fails early, as the system would overcommit the memory and then kill the process as it is filled.
void require_memory(double bytes) {
  const int64_t limit = runtime::PoolAllocator::shared().statistics().limit;
  if (bytes <= static_cast<double>(limit)) return;
  throw Error(ErrorCode::ResourceExhausted, text("the fake data takes {:.1f} GiB, but the machine has {}",
                                                 bytes / 0x1p30, runtime::describe_bytes(limit)));
}

Literal random_array(const Type& type, uint64_t seed, int64_t largest) {
  Literal array(type);
  if (type.bytes() == 0) return array;
  const ElementType element = real_type(type.element);
  const int digits = element == ElementType::Pred ? 1 : bit_width(element) - (is(element, kSigned) ? 1 : 0);
  largest = std::clamp<int64_t>(largest, 0, (1 << std::min(digits, 8)) - 1);
  std::mt19937_64 random(seed);
  const auto next = [&] {
    if (!is(element, kFloat)) return random() % (largest + 1);
    const double value = static_cast<double>(random() >> 11) * 0x1p-52 - 1;
    return encode_float(element, info(element).format.has_sign ? value : std::abs(value));
  };
  // Generating a whole model's weights is too slow, so the values repeat, with a prime period that no axis shares.
  constexpr int64_t kPeriod = 1'000'003;
  const int64_t drawn = std::min(type.size(), kPeriod), period = drawn * byte_width(type.element);
  for (int64_t i = 0; i < drawn; ++i) {
    array.set_bits(i, next());
    if (element != type.element) array.set_bits(i, next(), 1);
  }
  for (int64_t at = period, end = type.bytes(); at < end; at += period) {
    std::memcpy(array.data() + at, array.data(), std::min(period, end - at));
  }
  return array;
}

// The largest start, along any of `axes`, at which a window of `sizes` fits in `dims`.
int64_t last_start(const Dims& dims, const Dims& sizes, const Dims& axes) {
  int64_t last = kLargestInteger;
  for (const int64_t axis : axes) last = std::min(last, dims[axis] - sizes[axis]);
  return last;
}

Dims window_sizes(const Node& scatter) {
  const IndexingAxes& axes = scatter.attrs<ScatterAttrs>().axes;
  Dims sizes(scatter.type().rank(), 1);
  const Dims spanned = other_axes(std::ssize(sizes), concatenated(axes.collapsed, axes.operand_batching));
  for (size_t i = 0; i < spanned.size(); ++i) sizes[spanned[i]] = scatter.operands.back().dims()[axes.window[i]];
  return sizes;
}

// Propagates the upper bound of each index backwards, through integer values, to the parameters that it may depend on.
// For example, if parameter i is the start of a dynamic slice of 4 from 10 elements, its bound is 6.
class IndexBounds {
 public:
  Dims of_parameters(const Graph& graph) {
    Dims bounds(graph.value_count, kLargestInteger);
    const auto bound = [&](Value value, int64_t largest) {
      if (is(value.element(), kInteger)) bounds[value.id()] = std::min(bounds[value.id()], largest);
    };
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      const Dims own = of_operands(**node);
      const auto first = bounds.begin() + (*node)->first_value;
      const int64_t inherited =
          (*node)->types.empty() ? kLargestInteger : *std::min_element(first, first + std::ssize((*node)->types));
      for (size_t i = 0; i < own.size(); ++i) bound((*node)->operand(i), std::min(own[i], inherited));
    }
    Dims parameters;
    for (const Value parameter : graph.parameters) parameters.push_back(bounds[parameter.id()]);
    return parameters;
  }

 private:
  Dims of_operands(const Node& node) {
    Dims bounds(node.operands.size(), kLargestInteger);
    if (node.op == Op::Gather) {
      const auto& attrs = node.attrs<GatherAttrs>();
      bounds[1] = last_start(node.operand(0).dims(), attrs.slice_sizes, attrs.axes.indexed);
    } else if (node.op == Op::Scatter) {
      bounds[node.types.size()] =
          last_start(node.type().dims, window_sizes(node), node.attrs<ScatterAttrs>().axes.indexed);
    } else if (node.op == Op::DynamicSlice || node.op == Op::DynamicUpdateSlice) {
      const Dims& sizes = node.op == Op::DynamicSlice ? node.type().dims : node.operand(1).dims();
      for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
        bounds[bounds.size() - sizes.size() + axis] = last_start(node.operand(0).dims(), sizes, {axis});
      }
    } else if (node.op == Op::Call || node.op == Op::While || node.op == Op::Case) {
      for (const GraphPtr& region : node.regions) {
        if (!regions_.contains(region.get())) regions_.emplace(region.get(), of_parameters(*region));
        const Dims& inner = regions_.at(region.get());
        std::transform(inner.rbegin(), inner.rend(), bounds.rbegin(), bounds.rbegin(), std::ranges::min);
      }
    }
    return bounds;
  }

  std::unordered_map<const Graph*, Dims> regions_;
};

}  // namespace

Literal fake_array(const Type& type, uint64_t seed) {
  require_memory(static_cast<double>(type.bytes()));
  return random_array(type, seed, kLargestInteger);
}

std::vector<Literal> fake_arguments(const Graph& graph, uint64_t seed) {
  double bytes = 0;
  for (const Value parameter : graph.parameters) bytes += static_cast<double>(parameter.type().bytes());
  require_memory(bytes);
  std::mt19937_64 seeds(seed);
  std::vector<Literal> arguments;
  for (const int64_t largest : IndexBounds().of_parameters(graph)) {
    arguments.push_back(random_array(graph.parameters[arguments.size()].type(), seeds(), largest));
  }
  return arguments;
}

}  // namespace rabbet::replay
