#include <algorithm>

#include "backends/cuda/prepare/rules.h"
#include "backends/cuda/prepare/trees.h"
#include "base/arithmetic.h"
#include "ir/reducer.h"
#include "passes/rewriting.h"
#include "plan/threads.h"

namespace rabbet::cuda::rules {
namespace {

// With fewer parts, or fewer terms for each thread, the second kernel takes longer than splitting saves.
constexpr int64_t kFewestParts = 4, kFewestTermsInThread = 16;
// A thread with more terms than kLongWhenIdle holds up a card that is mostly idle, and one with more than kLongWhenBusy
// holds up a busy card too.
constexpr int64_t kLongWhenIdle = 1024, kLongWhenBusy = 4096;

bool is_last_axis(const Dims& dims, int64_t axis) { return product(std::span(dims).subspan(axis + 1)) == 1; }

bool is_long_for_a_thread(int64_t results, int64_t terms, const plan::Card& card) {
  return terms > (results < card.busy_threads() ? kLongWhenIdle : kLongWhenBusy);
}

// Split-K: how many parts to split the terms of each of `results` into. `is_along_terms` says that neighbouring terms
// are neighbours in memory.
int64_t parts_for_blocks(int64_t results, int64_t terms, bool is_along_terms, int64_t extent, const plan::Card& card) {
  const int64_t team = is_along_terms ? plan::kBlock : plan::kBlock / std::min(results, plan::kWarp);
  const int64_t for_card = std::min(2 * card.busy_threads() / (results * team), terms / (team * kFewestTermsInThread));
  // The team of threads that share one result shrinks as the card fills up, to a warp or to one thread.
  const int64_t least_team = is_along_terms ? plan::kWarp : 1;
  const int64_t in_thread = terms / std::clamp(card.busy_threads() / results, least_team, std::max(team, least_team));
  const int64_t for_threads = in_thread > 2 * kLongWhenBusy ? ceil_divide(terms, least_team * kLongWhenBusy / 2) : 1;
  const int64_t most = std::min(std::max(for_card, for_threads), extent);
  if (most < kFewestParts) return 1;
  const int64_t even = largest_divisor(extent, most);
  return 2 * even >= most ? even : most;
}

// Reduces by a tree (trees.h). The reduced axes are merged into one, which stays last if they were, so that loads
// coalesce.
Values reduce_by_tree(Builder& builder, const Node& node) {
  const Dims &dims = node.operand(0).dims(), &axes = node.attrs<AxesAttrs>().axes;
  Dims outer = other_axes(std::ssize(dims), axes), inner;
  for (; !outer.empty() && outer.back() > axes.back(); outer.pop_back()) inner.insert(inner.begin(), outer.back());
  Values operands = node.operands;
  const size_t count = node.types.size();
  Values terms;
  for (const Value x : std::span(operands).first(count)) {
    terms.push_back(
        builder.reshape(builder.transpose(x, concatenated(concatenated(outer, axes), inner)),
                        {product(pick(dims, outer)), product(pick(dims, axes)), product(pick(dims, inner))}));
  }
  const auto combine = [&](const Values& a, const Values& b) { return combine_by(builder, *node.regions[0], a, b); };
  std::ranges::copy(shortened(builder, terms, kLongestChain, combine), operands.begin());
  Values results =
      builder.add({.op = Op::Reduce, .operands = operands, .attributes = AxesAttrs{{1}}, .regions = node.regions})
          .results();
  for (Value& result : results) result = builder.reshape(result, node.type().dims);
  return results;
}

std::optional<Values> reduce(Builder& builder, const Node& node, bool reassociates, const plan::Card& card) {
  const Dims &dims = node.operand(0).dims(), &axes = node.attrs<AxesAttrs>().axes;
  if (axes.empty() || plan::has_general_region(node)) return std::nullopt;
  const int64_t results = node.type().size(), terms = product(pick(dims, axes));
  if (!reassociates) {
    if (!is_long_for_a_thread(results, terms, card)) return std::nullopt;
    return reduce_by_tree(builder, node);
  }
  const int64_t axis = std::ranges::max(axes, {}, [&](int64_t axis) { return dims[axis]; });
  const int64_t parts = parts_for_blocks(results, terms, is_last_axis(dims, axes.back()), dims[axis], card);
  if (parts == 1) return std::nullopt;
  if (!combiner_of(*node.regions.front())) return reduce_by_tree(builder, node);
  return Values{passes::reduce_in_parts(builder, node, axis, parts)};
}

Value scan_by_tree(Builder& builder, const Node& node) {
  const auto [axis, reverse] = node.attrs<ScanAttrs>();
  const std::span<const int64_t> dims = node.type().dims;
  const Dims flat = {product(dims.first(axis)), dims[axis], product(dims.subspan(axis + 1))};
  const Dims mirrored = reverse ? Dims{1} : Dims{};
  const auto combine = [&](const Values& a, const Values& b) { return combine_by(builder, *node.regions[0], a, b); };
  const Value terms = builder.reverse(builder.reshape(node.operand(0), flat), mirrored);
  const Value running = combine({builder.broadcast(node.operand(1), flat)}, scanned(builder, {terms}, combine)).front();
  return builder.reshape(builder.reverse(running, mirrored), node.type().dims);
}

}  // namespace

Values dot(Builder& builder, const Node& node, const plan::Card& card) {
  DotAttrs attrs = node.attrs<DotAttrs>();
  if (attrs.lhs_contracting.empty()) return unchanged(builder, node);
  const Dims extents = pick(node.operand(0).dims(), attrs.lhs_contracting);
  const bool is_lhs_larger = node.operand(0).type().size() >= node.operand(1).type().size();
  const bool is_along_terms = contains(is_lhs_larger ? attrs.lhs_contracting : attrs.rhs_contracting,
                                       node.operand(is_lhs_larger ? 0 : 1).type().rank() - 1);
  const auto longest = std::ranges::max_element(extents);
  const int64_t parts = parts_for_blocks(node.type().size(), product(extents), is_along_terms, *longest, card);
  if (parts == 1) return unchanged(builder, node);
  for (Dims* axes : {&attrs.lhs_contracting, &attrs.rhs_contracting})
    std::rotate(axes->begin(), axes->begin() + (longest - extents.begin()),
                axes->begin() + (longest - extents.begin()) + 1);
  Node longest_first = node;
  longest_first.attributes = std::move(attrs);
  return {passes::dot_in_parts(builder, longest_first, parts)};
}

GraphPtr with_reductions_in_parts(const GraphPtr& graph, const plan::Card& card) {
  return passes::expand_outermost(
      graph, [](const Node& node) { return node.op == Op::Reduce && node.operand(0).type().size() > kLongWhenIdle; },
      [&](Builder& builder, const Node& node, const passes::Surroundings& around) {
        return reduce(builder, passes::respecified(node, passes::looked_up(around.table, node.operands), node.regions),
                      plan::may_reassociate(node, around.uses[node.first_value] > 0), card);
      });
}

Values scan(Builder& builder, const Node& node, const plan::Card& card) {
  if (!plan::may_reassociate(node, true)) {
    const int64_t length = node.type().dims[node.attrs<ScanAttrs>().axis];
    const bool is_long = is_long_for_a_thread(node.type().size() / length, length, card);
    return is_long && !plan::has_general_region(node) ? Values{scan_by_tree(builder, node)} : unchanged(builder, node);
  }
  const auto part_length = [&](const Dims& dims, int64_t axis) {
    const int64_t length = dims[axis], team = is_last_axis(dims, axis) ? plan::kWarp : 1;
    const int64_t part = 2 * kFewestTermsInThread * team;
    const bool is_busy = product(dims) / length * team * kFewestParts > card.busy_threads();
    return (is_busy && length <= team * kLongWhenBusy) || ceil_divide(length, part) < kFewestParts ? length : part;
  };
  return {passes::scan_in_parts(builder, node, part_length)};
}

}  // namespace rabbet::cuda::rules
