// Finds the products that consume attention scores, and the ops that a loop must recompute to get a block of those
// scores.

#include <algorithm>

#include "passes/attention/loop.h"
#include "passes/partition/factors.h"
#include "passes/rewriting.h"

namespace rabbet::passes::attention {
namespace {

// Scores are at least this many times the size of the product's operands.
constexpr int64_t kLeastGrowth = 4;

class Finder {
 public:
  Finder(const Graph& graph, int64_t least_bytes)
      : graph_(graph), roles_(graph.value_count), is_kept_(graph.value_count) {
    for (const auto& node : graph.nodes) {
      if (node->types.size() == 1) roles_[node->first_value] = role_of(*node, least_bytes);
      if (keeps_elements_apart(node->op) || node->op == Op::Dot || node->op == Op::Reduce) continue;
      for (const Value operand : node->operands) is_kept_[operand.id()] = true;
    }
    for (const Value result : graph.results) is_kept_[result.id()] = true;
  }

  const std::vector<Role>& roles() const { return roles_; }

  std::vector<Loop> run() const {
    std::vector<Loop> loops;
    for (const auto& node : graph_.nodes) {
      if (node->op != Op::Dot || roles_[node->first_value] == Role::Scores) continue;
      const auto scores = std::ranges::find(node->operands, Role::Scores, [&](Value x) { return roles_[x.id()]; });
      if (scores == node->operands.end()) continue;
      for (int64_t axis = 0; axis < scores->type().rank(); ++axis) {
        std::optional<Loop> loop = loop_for(*node, scores - node->operands.begin(), axis);
        if (!loop) continue;
        if (loops.empty() || !join(loops.back(), *loop)) loops.push_back(*std::move(loop));
        break;
      }
    }
    return loops;
  }

 private:
  Role role_of(const Node& node, int64_t least_bytes) const {
    const auto takes = [&](Role role) {
      return std::ranges::any_of(node.operands, [&](Value operand) { return roles_[operand.id()] == role; });
    };
    if (node.op == Op::Dot) {
      const int64_t operands = node.operand(0).type().size() + node.operand(1).type().size();
      const bool grows = node.type().size() / kLeastGrowth >= operands && node.type().bytes() >= least_bytes;
      return grows && is(node.type().element, kFloat) && !takes(Role::Scores) ? Role::Scores : Role::Other;
    }
    if (node.op == Op::Reduce) return takes(Role::Scores) ? Role::Statistic : Role::Other;
    if (!keeps_elements_apart(node.op)) return Role::Other;
    return takes(Role::Scores) ? Role::Scores : takes(Role::Statistic) ? Role::Statistic : Role::Other;
  }

  // The loop for `product` alone, along an axis of its scores. It must be the axis along which their statistics run.
  std::optional<Loop> loop_for(const Node& product, size_t operand, int64_t axis) const {
    const Dims& dims = product.operand(operand).dims();
    Loop loop = {.length = dims[axis],
                 .scores_bytes = product.operand(operand).type().with(product.type().element).bytes(),
                 .products = {parts_along(product, operand, axis)}};
    if (loop.length < 2 * kLeastBlock || loop.products.front().empty()) return std::nullopt;
    // Masks and biases have about a row of the scores for each query, and are not stored either.
    const int64_t wide = loop.length * std::ranges::max(replaced(dims, axis, 1)) / 2;
    std::set<Part> pending(loop.products.front().begin(), loop.products.front().end() - 1);
    bool has_statistic = false;
    while (!pending.empty()) {
      const Part part = pending.extract(std::prev(pending.end())).value();
      const Node& node = *part.value.node;
      const Role role = roles_[part.value.id()];
      if (role == Role::Scores && is_kept_[part.value.id()]) return std::nullopt;
      has_statistic |= role == Role::Statistic;
      loop.reorders_rows |= role == Role::Scores && node.op == Op::Transpose;
      const bool is_wide = keeps_elements_apart(node.op) && part.value.type().size() >= wide;
      Parts sources;
      if (part.axis != kWhole && (role != Role::Other || is_wide || node.op == Op::Broadcast))
        sources = parts_along(node, node.operands.size(), part.axis);
      const bool is_counted = node.op == Op::Iota && part.axis != kWhole && is(part.value.element(), kInteger);
      if (!sources.empty() || is_counted || (node.op == Op::Constant && part.value.dims().empty())) {
        sources.resize(node.operands.size());
        pending.insert(sources.begin(), sources.end());
        loop.recomputed[part] = std::move(sources);
      } else if (role == Role::Other) {
        loop.inputs.insert(part);
      } else {
        return std::nullopt;
      }
    }
    return has_statistic ? std::optional(std::move(loop)) : std::nullopt;
  }

  // A later product joins a loop if it shares some of its scores, and its inputs are there when the loop starts.
  bool join(Loop& loop, Loop& later) const {
    const auto is_shared = [&](const auto& entry) {
      return roles_[entry.first.value.id()] == Role::Scores && loop.recomputed.contains(entry.first);
    };
    const int start = loop.products.front().back().value.id();
    const auto is_late = [&](const Part& input) { return input.value.id() >= start; };
    if (std::ranges::none_of(later.recomputed, is_shared) || std::ranges::any_of(later.inputs, is_late)) return false;
    loop.products.push_back(later.products.front());
    loop.recomputed.merge(later.recomputed);
    loop.inputs.merge(later.inputs);
    loop.reorders_rows |= later.reorders_rows;
    return true;
  }

  const Graph& graph_;
  std::vector<Role> roles_;    // By value.
  std::vector<bool> is_kept_;  // By value: whether something needs it in memory anyway.
};

}  // namespace

Parts parts_along(const Node& node, size_t array, int64_t axis) {
  const Factoring factoring = factoring_of(node);
  Values arrays = node.operands;
  arrays.push_back(node.result());
  const Dims& factors = factoring.arrays[array][axis];
  if (factors.size() != 1 || factoring.sizes[factors[0]] != arrays[array].dims()[axis]) return {};
  Parts parts;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const auto& axes = factoring.arrays[i];
    const auto found = std::ranges::find_if(axes, [&](const Dims& own) { return contains(own, factors[0]); });
    parts.push_back({arrays[i], found == axes.end() ? kWhole : found - axes.begin()});
    if (found != axes.end() && arrays[i].dims()[parts.back().axis] != factoring.sizes[factors[0]]) return {};
  }
  return parts;
}

bool keeps_elements_apart(Op op) {
  return has(op, kElementwise) || op == Op::Transpose || op == Op::Reshape || op == Op::Broadcast;
}

bool Loop::sums_over_queries() const {
  return std::ranges::any_of(products, [](const Parts& product) { return product.back().axis == kWhole; });
}

std::vector<Loop> find_loops(const Graph& graph, int64_t least_bytes) {
  const Finder finder(graph, least_bytes);
  std::vector<Loop> loops = finder.run();
  for (Loop& loop : loops) {
    loop.mask = find_mask(loop, finder.roles());
    loop.heads = find_heads(loop, finder.roles());
  }
  return loops;
}

}  // namespace rabbet::passes::attention
