#include <algorithm>

#include "backends/cpu/prepare/rules.h"
#include "base/arithmetic.h"
#include "ir/associativity.h"
#include "ir/reducer.h"
#include "ir/term.h"
#include "passes/rewriting.h"
#include "plan/stage.h"

namespace rabbet::cpu::rules {
namespace {

constexpr int64_t kFewestShares = 8, kUsualShares = 256, kLeastTermsInPart = 64, kLeastWork = 1 << 15;
constexpr int64_t kLeastWorkInPart = 1 << 12, kWorkForManyThreads = 1 << 21;
// A tile may take up to eight shares at once, one in each lane. So the largest reductions get more than usual.
constexpr int64_t kMostShares = 1024, kWorkInLargeShare = 1 << 14;
// If the results lie along the last axis, this many make enough work for one thread.
constexpr int64_t kColumnsInShare = 64;
constexpr int64_t kMostLanes = 16;  // Of 32 bits, in the widest vector.

}  // namespace

int64_t parts_for_threads(int64_t independent_results, int64_t terms, int64_t work, int64_t extent) {
  if (independent_results >= kUsualShares / 2 ||
      work < (independent_results < kFewestShares ? kLeastWork : kWorkForManyThreads))
    return 1;
  const int64_t shares = std::clamp(work / kWorkInLargeShare, kUsualShares, kMostShares);
  const int64_t wanted = ceil_divide(shares, std::max<int64_t>(independent_results, 1));
  const int64_t most = std::min({wanted, terms / kLeastTermsInPart, work / kLeastWorkInPart, extent});
  const int64_t even = largest_divisor(extent, most);
  return std::max<int64_t>(even >= std::min(most, kFewestShares) ? even : most, 1);
}

namespace {

bool reduces_rows(const Node& node) { return node.attrs<AxesAttrs>().axes.back() + 1 == node.operand(0).type().rank(); }

// How many threads the results of a reduction could keep busy.
int64_t shares_of_results(const Node& node) { return node.type().size() / (reduces_rows(node) ? 1 : kColumnsInShare); }

// How many parts each of `rows` should have to make about `wanted` in all, if its combiner has to take its terms in
// order.
int64_t ordered_parts(const Node& node, int64_t rows, int64_t wanted) {
  constexpr int64_t kLeastTerms = 1 << 18, kShortestPart = 128;
  const int64_t terms = node.operand(0).type().size();
  const int64_t most = std::min(wanted / rows, terms / kShortestPart / rows);
  if (terms < kLeastTerms || most < 2 || plan::has_general_region(node) || !may_regroup(*node.regions.front()))
    return 1;
  const int64_t even = largest_divisor(terms / rows, most);
  return 2 * even >= most ? even : most;
}

Replacement plain_in_parts(Builder& builder, const Node& node) {
  const Value x = node.operand(0);
  const Dims& axes = node.attrs<AxesAttrs>().axes;
  const int64_t results = node.type().size();
  const auto first = std::ranges::find_if(axes, [&](int64_t axis) { return x.dims()[axis] >= kFewestShares; });
  if (first == axes.end()) return std::nullopt;
  const int64_t axis = *first;
  const int64_t parts =
      parts_for_threads(shares_of_results(node), x.type().size() / results, x.type().size(), x.dims()[axis]);
  if (parts == 1) return std::nullopt;
  return Values{passes::reduce_in_parts(builder, node, axis, parts)};
}

// A parallel argmax or argmin. Each part finds its best value and that value's index, and the original region chooses
// among those. The sign of a best value of zero may change, so this is only for integers, or if only the index is used.
Values arg_extremum_in_parts(Builder& builder, const Node& node, Extremum extremum, int64_t parts) {
  const int64_t axis = node.attrs<AxesAttrs>().axes.front(), length = node.operand(0).dims()[axis];
  const int64_t part = ceil_divide(length, parts), rank = node.operand(0).type().rank();
  const Op op = extremum == Extremum::Maximum ? Op::Maximum : Op::Minimum;
  const Value worst = builder.constant(identity_of(op, node.type().element).value());
  const Dims none(rank), high = passes::replaced(none, axis, parts * part - length);
  const Value cut = passes::split_axis(builder, builder.pad(node.operand(0), worst, {none, high, none}), axis, parts);
  const ElementType index = node.types[1].element;
  const auto reduced = [&](Values operands, int64_t along) {
    return builder
        .add({.op = Op::Reduce,
              .operands = std::move(operands),
              .attributes = AxesAttrs{{along}},
              .regions = node.regions})
        .results();
  };
  const Values found =
      reduced({cut, builder.iota(cut.type().with(index), axis + 1), worst, builder.splat({index, {}}, 0)}, axis + 1);
  const Term within(builder, found[1]);
  const Term positions = within + within.with(builder.iota(within.type(), axis)) * static_cast<double>(part);
  // Along the last axis, the search is vectorised only if its value is unused, so a plain reduction finds that again.
  const Value best = axis + 1 == rank ? builder.reduce(op, cut, {axis + 1}) : found[0];
  return reduced({best, positions, node.operand(2), node.operand(3)}, axis);
}

Replacement in_parts(Builder& builder, const Node& original, const passes::Surroundings& around) {
  Node node = original;
  node.operands = passes::looked_up(around.table, original.operands);
  if (!plan::may_reassociate(original, around.uses[original.first_value] > 0)) {
    if (shares_of_results(node) >= kUsualShares / 2) return std::nullopt;
    // Each part takes one lane of a vector. Columns fill lanes by themselves, but their tiles are best as whole rows.
    const int64_t results = node.type().size(), lanes = std::max(reduces_rows(node) ? 1 : results, kMostLanes);
    const int64_t parts = ordered_parts(node, results, kUsualShares * lanes);
    return parts > 1 ? Replacement(passes::reduce_in_ordered_parts(builder, node, parts)) : std::nullopt;
  }
  const std::optional<Extremum> extremum = arg_extremum_of(*node.regions.front());
  if (!extremum) return plain_in_parts(builder, node);
  const Dims& axes = node.attrs<AxesAttrs>().axes;
  const Type& type = node.operand(0).type();
  if (axes.size() != 1 || type.size() < kWorkForManyThreads / 8) return std::nullopt;
  const int64_t length = type.dims[axes.front()];
  const int64_t parts = parts_for_threads(shares_of_results(node), length, type.size(), length);
  // Padding has to stay within the last part.
  if (parts == 1 || (parts - 1) * ceil_divide(length, parts) >= length) return std::nullopt;
  return arg_extremum_in_parts(builder, node, *extremum, parts);
}

}  // namespace

GraphPtr with_reductions_in_parts(const GraphPtr& graph) {
  const auto is_long = [](const Node& node) {
    return node.op == Op::Reduce && node.operand(0).type().size() >= kLeastWork &&
           node.type().size() < kColumnsInShare * kUsualShares / 2;
  };
  return passes::expand_outermost(graph, is_long, &in_parts);
}

// The planner cuts other long scans (plan/scan_parts.h). But with an unknown combiner and few rows, a pass along the
// rows is scalar, so this makes only one such pass, and then adds the carries in vectors.
Replacement scan(Builder& builder, const Node& node) {
  const int64_t rows = product(passes::replaced(node.type().dims, node.attrs<ScanAttrs>().axis, 1));
  if (plan::may_reassociate(node, true) || rows >= kFewestShares) return std::nullopt;
  const int64_t parts = ordered_parts(node, rows, kUsualShares);
  return parts > 1 ? Replacement(Values{passes::scan_in_ordered_parts(builder, node, parts)}) : std::nullopt;
}

}  // namespace rabbet::cpu::rules
