#include "ir/cost.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <unordered_map>

#include "base/arithmetic.h"

namespace rabbet {
namespace {

constexpr double kFlopsPerMultiplyAdd = 2;

double elements(Value value) { return static_cast<double>(value.type().size()); }
double bytes(Value value) { return static_cast<double>(value.type().bytes()); }

double bytes_of(std::span<const Value> values) {
  double total = 0;
  for (const Value value : values) total += bytes(value);
  return total;
}

double bytes_accessed(const Node& node) {
  const std::span<const Value> operands = node.operands;
  // XLA charges the slicing ops for their first start index only.
  const auto start_bytes = [&](size_t place) { return place < operands.size() ? bytes(operands[place]) : 0; };
  switch (node.op) {
    case Op::Parameter:
    case Op::Constant:
    case Op::Barrier:
    case Op::AfterAll: return 0;
    case Op::Slice:
    case Op::DynamicSlice:
    case Op::Gather: return 2 * bytes(node.result()) + start_bytes(1);
    case Op::DynamicUpdateSlice: return 2 * bytes(operands[1]) + start_bytes(2);
    case Op::Scatter: return 3 * bytes_of(operands.last(node.types.size())) + bytes(operands[node.types.size()]);
    case Op::Cholesky: return bytes(operands[0]);
    case Op::TriangularSolve: return bytes(operands[0]) / 2 + 2 * bytes(operands[1]);
    default: break;
  }
  double total = bytes_of(operands);
  for (const Type& type : node.types) total += static_cast<double>(type.bytes());
  return total;
}

// How many pairs of an output position and a kernel tap meet an element of the input, and not padding or a hole.
double useful_taps(const WindowAxis& window, int64_t inputs, int64_t outputs) {
  // Walking a longer kernel or period would take too long, so all their taps count.
  constexpr int64_t kLongestWalk = 1 << 24;
  const int64_t period = window.base_dilation / std::gcd(window.stride, window.base_dilation);
  if (window.size > kLongestWalk / period) return static_cast<double>(window.size) * static_cast<double>(outputs);
  double taps = 0;
  for (int64_t tap = 0; tap < window.size; ++tap) {
    const int64_t offset = tap * window.window_dilation - window.pad_low;
    const int64_t last =
        std::min(outputs - 1, floor_divide((inputs - 1) * window.base_dilation - offset, window.stride));
    int64_t first = std::max<int64_t>(0, ceil_divide(-offset, window.stride));
    const int64_t end = std::min(last + 1, first + period);
    while (first < end && (first * window.stride + offset) % window.base_dilation != 0) ++first;
    const int64_t hits = first < end ? (last - first) / period + 1 : 0;
    taps += static_cast<double>(hits);
  }
  return taps;
}

double convolution_flops(const Node& node) {
  const ConvolutionAttrs& attrs = node.attrs<ConvolutionAttrs>();
  const Dims& output = node.type().dims;
  double products = static_cast<double>(output[attrs.output_batch] * output[attrs.output_feature]) *
                    static_cast<double>(node.operand(1).dims()[attrs.kernel_input]);
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    products *=
        useful_taps(attrs.window[i], node.operand(0).dims()[attrs.input_spatial[i]], output[attrs.output_spatial[i]]);
  }
  return kFlopsPerMultiplyAdd * products;
}

double fft_flops(const Node& node) {
  constexpr double kMultiplyAddsPerComplexProduct = 4;
  const FftAttrs& attrs = node.attrs<FftAttrs>();
  double products = elements(attrs.kind == FftKind::RealInverse ? node.result() : node.operand(0));
  for (const int64_t length : attrs.lengths) {
    products *= static_cast<double>(std::bit_width(static_cast<uint64_t>(length) / 2));
  }
  return kFlopsPerMultiplyAdd * kMultiplyAddsPerComplexProduct * products;
}

// Estimates a factorisation's flops as a multiple of an LU's. The multiple for the iterative Eigh and Svd is rough.
double factorisation_flops(const Node& node) {
  const Dims& dims = node.operand(0).dims();
  const auto [shorter, longer] = std::minmax(dims.end()[-2], dims.back());
  const double share = 1 - static_cast<double>(shorter) / static_cast<double>(3 * std::max<int64_t>(longer, 1));
  const double multiple = node.op == Op::Lu ? 1 : node.op == Op::Eigh || node.op == Op::Svd ? 12 : 2;
  return multiple * elements(node.operand(0)) * static_cast<double>(shorter) * share;
}

// The arithmetic of the op itself, apart from its regions.
double own_flops(const Node& node) {
  const auto order = [&] { return static_cast<double>(node.operand(0).dims().back()); };
  switch (node.op) {
    case Op::Dot: {
      const int64_t terms = product(pick(node.operand(0).dims(), node.attrs<DotAttrs>().lhs_contracting));
      return kFlopsPerMultiplyAdd * elements(node.result()) * static_cast<double>(terms);
    }
    case Op::Convolution: return convolution_flops(node);
    case Op::Gemm: {
      const Dims& lhs = node.operand(0).dims();
      return kFlopsPerMultiplyAdd * elements(node.result()) * static_cast<double>(lhs[1] * lhs[3]);
    }
    case Op::Fft: return fft_flops(node);
    case Op::Cholesky: return order() * elements(node.operand(0)) / 3;
    case Op::TriangularSolve: return order() * elements(node.operand(1));
    case Op::Lu:
    case Op::Qr:
    case Op::HouseholderProduct:
    case Op::Eigh:
    case Op::Svd: return factorisation_flops(node);
    case Op::TridiagonalSolve: return 3 * elements(node.operand(0)) + 5 * elements(node.operand(3));
    case Op::Sort: {
      const auto count = static_cast<uint64_t>(std::max<int64_t>(node.type().size(), 1));
      return elements(node.result()) * static_cast<double>(std::bit_width(count - 1));
    }
    default: return has(node.op, kElementwise) ? elements(node.result()) : 0;
  }
}

bool is_transcendental(Op op) {
  return (has(op, kElementwise) && has(op, kApproximate)) || op == Op::Sqrt || op == Op::Rng ||
         op == Op::RngBitGenerator;
}

double window_size(const Node& node) {
  double size = 1;
  for (const WindowAxis& axis : node.attrs<Window>()) size *= static_cast<double>(axis.size);
  return size;
}

// How often an op on arrays runs one of its regions on scalars.
double applications(const Node& node, size_t region) {
  switch (node.op) {
    case Op::Reduce: return std::max(elements(node.operand(0)) - elements(node.result()), 0.0);
    case Op::ReduceWindow: return (window_size(node) - 1) * elements(node.result());
    case Op::SelectAndScatter: return (region == 0 ? window_size(node) - 1 : 1) * elements(node.operand(1));
    case Op::Scatter: return elements(node.operands.back());
    case Op::Sort: return 0;
    default: return elements(node.result());
  }
}

void operator+=(Cost& total, const Cost& part) {
  total.flops += part.flops;
  total.transcendentals += part.transcendentals;
  total.bytes_accessed += part.bytes_accessed;
}

class CostAnalysis {
 public:
  Cost of(const Graph& graph) {
    if (const auto known = known_.find(&graph); known != known_.end()) return known->second;
    Cost total;
    for (const auto& node : graph.nodes) total += of(*node);
    return known_[&graph] = total;
  }

  Cost of(const Node& node) {
    Cost cost;
    if (node.op == Op::While || node.op == Op::Call) {
      for (const GraphPtr& region : node.regions) cost += of(*region);
      return cost;
    }
    if (node.op == Op::Case) return dearest(node.regions);
    if (is_transcendental(node.op)) {
      cost.transcendentals = static_cast<double>(node.types.back().size());
    } else {
      cost.flops = own_flops(node);
    }
    cost.bytes_accessed = bytes_accessed(node);
    for (size_t i = 0; i < node.regions.size(); ++i) {
      const Cost once = of(*node.regions[i]);
      const double times = applications(node, i);
      cost += {once.flops * times, once.transcendentals * times, 0};
    }
    return cost;
  }

 private:
  Cost dearest(const std::vector<GraphPtr>& branches) {
    Cost most;
    for (const GraphPtr& branch : branches) {
      const Cost cost = of(*branch);
      most = {std::max(most.flops, cost.flops), std::max(most.transcendentals, cost.transcendentals),
              std::max(most.bytes_accessed, cost.bytes_accessed)};
    }
    return most;
  }

  std::unordered_map<const Graph*, Cost> known_;
};

}  // namespace

Cost cost_of(const Node& node) { return CostAnalysis().of(node); }

Cost cost_of(const Graph& graph) { return CostAnalysis().of(graph); }

}  // namespace rabbet
