// Gives the gradient of attention memory that is linear in the length.
//
// *Scores* are a product that is far larger than its operands, and what elementwise ops make of that. Forwards, the
// planner makes them a few rows at a time. Backwards it cannot, as two products sum over the rows:
//
//   P = softmax(Q K')   dS = f(P, dO V')      for each block of queries:
//   dV = P' dO                                  p = softmax(q K')   ds = f(p, do V')
//   dK = dS' Q                          ->      dV += p' do
//   dQ = dS K                                   dK += ds' q
//                                               dQ[block] = ds K
//
// No spelling is matched. A slice of the scores is pushed up through the ops that make them, by the same factors that
// the partitioner uses, until it reaches small arrays. The loop makes its own scores, so the forward pass need not keep
// any. Each op rounds as it did, and only the sums over the queries are regrouped.

#include <algorithm>
#include <map>
#include <set>

#include "base/arithmetic.h"
#include "ir/reducer.h"
#include "passes/partition/factors.h"
#include "passes/respell.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

constexpr int64_t kWhole = -1;
// Scores are at least this many times the size of the product's operands.
constexpr int64_t kLeastGrowth = 4;
// A block has at least this many queries, so that its products take longer than adding them to their totals.
constexpr int64_t kLeastBlock = 128;

enum class Role : uint8_t {
  Other,
  Scores,
  Statistic,  // A reduction of scores, such as the maximum of each row, or what elementwise ops make of one.
};

// A value that is cut along an axis, or is wanted whole. They are ordered as the graph is.
struct Part {
  Value value;
  int64_t axis = kWhole;

  bool operator<(const Part& other) const {
    return std::pair(value.id(), axis) < std::pair(other.value.id(), other.axis);
  }
};

// The parts of its operands and then of its result that go with `axis` of one of those arrays. Empty if there are none.
std::vector<Part> parts_along(const Node& node, size_t array, int64_t axis) {
  const Factoring factoring = factoring_of(node);
  Values arrays = node.operands;
  arrays.push_back(node.result());
  const Dims& factors = factoring.arrays[array][axis];
  if (factors.size() != 1 || factoring.sizes[factors[0]] != arrays[array].dims()[axis]) return {};
  std::vector<Part> parts;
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

// One loop: the products that it replaces, and how it makes their operands.
struct Loop {
  int64_t length = 0;
  std::vector<std::vector<Part>> products;       // Each has its operands and its result.
  std::map<Part, std::vector<Part>> recomputed;  // With the parts of their operands.
  std::set<Part> inputs;
  bool reorders_rows = false;  // As grouped heads do. The planner then cannot keep the rows in one nest, even forwards.
};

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

  std::vector<Loop> run() const {
    std::vector<Loop> loops;
    for (const auto& node : graph_.nodes) {
      if (node->op != Op::Dot || roles_[node->first_value] == Role::Scores) continue;
      const auto scores = std::ranges::find(node->operands, Role::Scores, [&](Value x) { return roles_[x.id()]; });
      if (scores == node->operands.end()) continue;
      for (int64_t axis = 0; axis < scores->type().rank(); ++axis) {
        std::optional<Loop> loop = loop_for(*node, scores - node->operands.begin(), axis);
        if (!loop) continue;
        if (!loops.empty() && join(loops.back(), *loop)) break;
        if (loop->products.front().back().axis != kWhole && !loop->reorders_rows) continue;
        loops.push_back(*std::move(loop));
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
    Loop loop = {.length = dims[axis], .products = {parts_along(product, operand, axis)}};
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
      std::vector<Part> sources;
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
    return true;
  }

  const Graph& graph_;
  std::vector<Role> roles_;    // By value.
  std::vector<bool> is_kept_;  // By value: whether something needs it in memory anyway.
};

Values starts_at(Builder& builder, const Part& part, Value first) {
  Values starts(part.value.dims().size(), builder.splat(first.type(), 0));
  starts[part.axis] = first;
  return starts;
}

// The work for `size` queries from `first`. The state is the results of the products, and then the inputs.
Values run_block(Builder& builder, const Loop& loop, Value first, int64_t size, Values state) {
  std::map<Part, Value> made;
  const auto dims_of = [&](const Part& part) {
    return part.axis == kWhole ? part.value.dims() : replaced(part.value.dims(), part.axis, size);
  };
  const auto remade = [&](const Part& part, std::span<const Part> sources) {
    Node node = respecified(*part.value.node, {}, part.value->regions);
    for (const Part& source : sources) node.operands.push_back(made.at(source));
    node.types[0].dims = dims_of(part);
    return builder.add(std::move(node)).result();
  };
  auto input = state.begin() + std::ssize(loop.products);
  for (const Part& part : loop.inputs) {
    const Value whole = *input++;
    made[part] =
        part.axis == kWhole ? whole : builder.dynamic_slice(whole, starts_at(builder, part, first), dims_of(part));
  }
  for (const auto& [part, sources] : loop.recomputed) {
    Value value = remade(part, sources);
    if (value.op() == Op::Iota && value->attrs<AxisAttrs>().axis == part.axis)
      value = builder.binary(Op::Add, value, builder.broadcast(builder.convert(first, value.element()), value.dims()));
    made[part] = value;
  }
  for (size_t i = 0; i < loop.products.size(); ++i) {
    const Part& result = loop.products[i].back();
    const Value share = remade(result, std::span(loop.products[i]).first(2));
    state[i] = result.axis == kWhole ? builder.binary(Op::Add, state[i], share)
                                     : builder.dynamic_update_slice(state[i], share, starts_at(builder, result, first));
  }
  return state;
}

// Builds `loop` on what `table` has for its inputs, and enters its products there.
void build_loop(Builder& builder, const Loop& loop, Values& table) {
  // A total takes in one term for each block, so there are few enough of those not to drift.
  const int64_t least = std::max(kLeastBlock, ceil_divide(loop.length, kLongestProductChain / 2));
  const int64_t even = largest_divisor(loop.length, 3 * least / 2), size = 3 * even >= 2 * least ? even : least;
  Values state;
  for (const std::vector<Part>& product : loop.products) state.push_back(builder.splat(product.back().value.type(), 0));
  for (const Part& input : loop.inputs) state.push_back(table[input.value.id()]);
  const auto step = [&](Builder& body, Value counter, const Values& now) {
    const Value first = body.binary(Op::Multiply, body.convert(counter, ElementType::S64),
                                    body.splat(Type{ElementType::S64, {}}, static_cast<double>(size)));
    return run_block(body, loop, first, size, now);
  };
  state = counted_loop(builder, loop.length / size, state, step);
  if (const int64_t rest = loop.length % size; rest > 0) {
    state = run_block(builder, loop, builder.splat(Type{ElementType::S64, {}}, static_cast<double>(loop.length - rest)),
                      rest, state);
  }
  for (size_t i = 0; i < loop.products.size(); ++i) table[loop.products[i].back().value.id()] = state[i];
}

}  // namespace

GraphPtr recompute_scores_in_blocks(const GraphPtr& graph, int64_t least_bytes) {
  const auto is_large = [&](const Node& node) { return node.op == Op::Dot && node.type().bytes() >= least_bytes; };
  if (!any_node(*graph, is_large)) return graph;
  const std::vector<Loop> loops = Finder(*graph, least_bytes).run();
  auto next = loops.begin();
  Builder builder(graph->name);
  Values table(graph->value_count);
  for (const Value parameter : graph->parameters) copy_node(builder, *parameter.node, table);
  for (const auto& node : graph->nodes) {
    builder.set_location(node->location);
    if (next != loops.end() && next->products.front().back().value.node == node.get())
      build_loop(builder, *next++, table);
    if (!node->types.empty() && table[node->first_value]) continue;
    std::vector<GraphPtr> regions = node->regions;
    for (GraphPtr& region : regions) region = recompute_scores_in_blocks(region, least_bytes);
    const Values results = builder.copy(*node, looked_up(table, node->operands), std::move(regions)).results();
    std::ranges::copy(results, table.begin() + node->first_value);
  }
  return builder.finish(looked_up(table, graph->results));
}

}  // namespace rabbet::passes
