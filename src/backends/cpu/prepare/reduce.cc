#include <algorithm>

#include "backends/cpu/prepare/rules.h"
#include "base/arithmetic.h"
#include "ir/reducer.h"
#include "plan/stage.h"

namespace rabbet::cpu::rules {
namespace {

constexpr int64_t kFewestShares = 8, kMostParts = 64, kLeastTermsInPart = 64, kLeastWork = 1 << 15;
constexpr int64_t kLeastWorkInPart = 1 << 12;
// Along the last axis, a thread wants this many results.
constexpr int64_t kColumnsInShare = 64;

}  // namespace

int64_t parts_for_threads(int64_t independent_results, int64_t terms, int64_t work, int64_t extent) {
  if (independent_results >= kFewestShares || work < kLeastWork) return 1;
  const int64_t most = std::min({kMostParts, terms / kLeastTermsInPart, work / kLeastWorkInPart, extent});
  const int64_t even = largest_divisor(extent, most);
  return std::max<int64_t>(even >= std::min(most, kFewestShares) ? even : most, 1);
}

Replacement reduce(Builder& builder, const Node& node) {
  const Value x = node.operand(0);
  const Dims& axes = node.attrs<AxesAttrs>().axes;
  const int64_t results = node.type().size();
  const auto first = std::ranges::find_if(axes, [&](int64_t axis) { return x.dims()[axis] >= kFewestShares; });
  if (first == axes.end()) return std::nullopt;
  const int64_t axis = *first;
  const int64_t shares = axes.back() + 1 == x.type().rank() ? results : results / kColumnsInShare;
  const int64_t parts = parts_for_threads(shares, x.type().size() / results, x.type().size(), x.dims()[axis]);
  if (parts == 1 || !combiner_of(*node.regions.front()) || !plan::may_regroup(node, true)) return std::nullopt;
  return Values{passes::reduce_in_parts(builder, node, axis, parts)};
}

}  // namespace rabbet::cpu::rules
