// Writes the loops over blocks of queries. Shapes are static, so under a mask the body has a version for each of a few
// numbers of keys, and takes the smallest that covers the block's:
//
//   for each block of queries:
//     first, last = the keys that its rows of the mask let through
//     case the least of 256, 512, ..., 2048 that is more than last - first:
//       attend to that many keys from `first`

#include <algorithm>

#include "base/arithmetic.h"
#include "ir/reducer.h"
#include "ir/term.h"
#include "passes/attention/loop.h"
#include "passes/decompose.h"
#include "passes/rewriting.h"

namespace rabbet::passes::attention {
namespace {

const Type kPosition = {ElementType::S32, {}};
// Where nothing sums over the queries, larger blocks pack the keys and values less often.
constexpr int64_t kMostForwardBlock = 512;
// Other loops keep several arrays of a block's scores, which should stay in a last-level cache.
constexpr int64_t kMostBlockBytes = 4 << 20, kArraysInBlock = 8;
// With n versions, a causal mask leaves (n + 1) / 2n of the work, but each version costs compile time. So there is at
// most one version for each kScoresBytesForVersion of scores.
constexpr int64_t kMostVersions = 8, kScoresBytesForVersion = 16 << 20;
constexpr int64_t kKeyGrain = 64;

struct Range {
  Value first;  // Null for a whole axis.
  int64_t size = 0;
};

struct Box {
  Range queries, heads, keys;
};

// Emits the loop's ops for one box of the scores: a range each of queries, heads and keys.
class Block {
 public:
  // `state` is the results of the products, and then the inputs.
  Block(Builder& builder, const Loop& loop, Box box, Values state)
      : builder_(builder), loop_(loop), box_(box), state_(std::move(state)) {}

  // Returns the products' results, updated with this box's contribution.
  Values run() {
    make_parts(/*has_products=*/true);
    Values totals;
    for (const Parts& product : loop_.products) {
      const Part& result = product.back();
      const Value total = state_[totals.size()];
      Value share = remade(result, std::span(product).first(2));
      if (result.axis == kWhole) share = builder_.binary(Op::Add, slice(total, result), share);
      totals.push_back(share.type() == total.type() ? share
                                                    : builder_.dynamic_update_slice(total, share, starts_of(result)));
    }
    return totals;
  }

  // Computes `logits` as if the product of queries and keys were zero.
  Value bias(const Part& logits) {
    make_parts(/*has_products=*/false);
    return made_.at(logits);
  }

 private:
  Range range_of(const Part& part, int64_t axis) const {
    if (axis == part.axis) return box_.queries;
    if (loop_.heads && box_.heads.first && axis == loop_.heads->of(part)) return box_.heads;
    if (loop_.mask && box_.keys.first && axis == loop_.mask->keys.of(part)) return box_.keys;
    return {{}, part.value.dims()[axis]};
  }

  Dims dims_of(const Part& part) const {
    Dims dims;
    for (int64_t axis = 0; axis < part.value.type().rank(); ++axis) dims.push_back(range_of(part, axis).size);
    return dims;
  }

  Values starts_of(const Part& part) {
    Values starts;
    for (int64_t axis = 0; axis < part.value.type().rank(); ++axis) {
      const Value first = range_of(part, axis).first;
      starts.push_back(first ? first : builder_.splat(kPosition, 0));
    }
    return starts;
  }

  Value slice(Value whole, const Part& part) {
    return dims_of(part) == whole.dims() ? whole : builder_.dynamic_slice(whole, starts_of(part), dims_of(part));
  }

  Value remade(const Part& part, std::span<const Part> sources) {
    Node node = respecified(*part.value.node, {}, part.value->regions);
    for (const Part& source : sources) node.operands.push_back(made_.at(source));
    node.types[0].dims = dims_of(part);
    const Term value(builder_, builder_.add(std::move(node)).result());
    const Value first =
        part.value.op() == Op::Iota ? range_of(part, part.value->attrs<AxisAttrs>().axis).first : Value();
    return first ? value + value.with(first).to(value.element()).broadcast(value.dims()) : value;
  }

  void make_parts(bool has_products) {
    auto input = state_.begin() + std::ssize(loop_.products);
    for (const Part& part : loop_.inputs) made_[part] = slice(*input++, part);
    for (const auto& [part, sources] : loop_.recomputed) {
      const bool is_zero = part.value.op() == Op::Dot && !has_products;
      made_[part] = is_zero ? builder_.splat(Type{part.value.element(), dims_of(part)}, 0) : remade(part, sources);
    }
  }

  Builder& builder_;
  const Loop& loop_;
  Box box_;
  Values state_;
  std::map<Part, Value> made_;
};

// The numbers of keys that the body has versions for, ascending.
Dims key_counts(const Loop& loop, int64_t keys, int64_t block) {
  const int64_t versions =
      std::clamp<int64_t>(std::min(loop.scores_bytes / kScoresBytesForVersion, keys / block), 2, kMostVersions);
  Dims counts;
  for (int64_t i = 1; i < versions; ++i) counts.push_back(round_up(ceil_divide(keys * i, versions), kKeyGrain));
  std::erase_if(counts, [&](int64_t count) { return count >= keys; });
  counts.push_back(keys);
  return counts;
}

// Finds the block's live keys, and branches to the smallest version that covers them. The last value of `state` is the
// mask's radius (see radius_of).
Values run_masked_block(Builder& builder, const Loop& loop, const Mask& mask, const Box& box, const Values& state) {
  const auto [first, last] = live_keys(builder, mask, Block(builder, loop, box, state).bias(mask.logits), state.back());
  const Term span = Term(builder, last) - Term(builder, first);
  Term index = span.filled(0);
  Values operands = state;
  operands.insert(operands.end(), {box.queries.first, box.heads.first ? box.heads.first : first, first});
  std::vector<GraphPtr> versions;
  for (const int64_t count : key_counts(loop, mask.keys.length, box.queries.size)) {
    Builder branch(text("attend_to_{}", count));
    Values given;
    for (const Value operand : operands) given.push_back(branch.parameter(operand.type()));
    const auto starts = std::span(given).last(3);
    Box inner = {{starts[0], box.queries.size}, {box.heads.first ? starts[1] : Value(), box.heads.size}};
    if (const int64_t slack = mask.keys.length - count; slack > 0) {
      index = index + span.is(Comparison::Ge, static_cast<double>(count)).to(kPosition.element);
      inner.keys = {branch.binary(Op::Minimum, starts[2], branch.splat(kPosition, static_cast<double>(slack))), count};
    }
    versions.push_back(branch.finish(Block(branch, loop, inner, given).run()));
  }
  return builder.add({.op = Op::Case, .operands = prepended<Value>(index, operands), .regions = std::move(versions)})
      .results();
}

// How many groups to split the heads into, so that a block's scores take about `most_bytes` at most.
int64_t head_groups(const Loop& loop, int64_t block, int64_t most_bytes) {
  if (!loop.heads) return 1;
  const int64_t heads = loop.heads->length, bytes_for_head = loop.scores_bytes / loop.length * block / heads;
  return heads / largest_divisor(heads, std::max<int64_t>(most_bytes / bytes_for_head, 1));
}

// The queries in a block: about `wanted` or more. A sum over the queries accumulates one term for each block, so the
// number of blocks is limited to bound its rounding error.
int64_t block_size(const Loop& loop, int64_t wanted) {
  const int64_t for_totals = loop.sums_over_queries() ? ceil_divide(loop.length, kLongestProductChain / 2) : 1;
  const int64_t least = std::max({kLeastBlock, wanted, for_totals}), even = largest_divisor(loop.length, 3 * least / 2);
  return 3 * even >= 2 * least ? even : least;
}

struct Blocking {
  int64_t queries = 0;  // In a block.
  int64_t groups = 1;   // How many groups the heads are split into.
};

// Builds `loop`. `table` maps old values to new: the inputs are looked up in it, and the products are added to it.
void build_loop(Builder& builder, const Loop& loop, Blocking blocking, Values& table) {
  const int64_t size = blocking.queries, groups = blocking.groups;
  Values state;
  for (const Parts& product : loop.products) state.push_back(builder.splat(product.back().value.type(), 0));
  for (const Part& input : loop.inputs) state.push_back(table[input.value.id()]);
  if (loop.mask) state.push_back(radius_of(builder, *loop.mask, table));
  const int64_t blocks = loop.length / size;
  const int64_t heads = loop.heads ? loop.heads->length / groups : 1;
  const auto step = [&](Builder& body, Value counter, Values now) {
    const Term trip = Term(body, counter).to(kPosition.element);
    const Term group = groups > 1 ? trip / static_cast<double>(blocks) : trip.filled(0);
    const Box box = {{(trip - group * static_cast<double>(blocks)) * static_cast<double>(size), size},
                     {groups > 1 ? group * static_cast<double>(heads) : Value(), heads}};
    std::ranges::copy(
        loop.mask ? run_masked_block(body, loop, *loop.mask, box, now) : Block(body, loop, box, now).run(),
        now.begin());
    return now;
  };
  state = counted_loop(builder, groups * blocks, state, step);
  if (const int64_t rest = loop.length % size; rest > 0)
    state =
        Block(builder, loop, {{builder.splat(kPosition, static_cast<double>(loop.length - rest)), rest}}, state).run();
  for (size_t i = 0; i < loop.products.size(); ++i) table[loop.products[i].back().value.id()] = state[i];
}

// Builds the loops of scores of `least_bytes` or more for which `choose` has a blocking.
GraphPtr build_loops(const GraphPtr& graph, int64_t least_bytes,
                     FunctionRef<std::optional<Blocking>(const Loop&)> choose) {
  const auto is_large = [&](const Node& node) { return node.op == Op::Dot && node.type().bytes() >= least_bytes; };
  if (!any_node(*graph, is_large)) return graph;
  std::vector<Loop> loops = find_loops(*graph, least_bytes);
  std::erase_if(loops, [&](const Loop& loop) { return !choose(loop); });
  auto next = loops.begin();
  Builder builder(graph->name);
  Values table(graph->value_count);
  for (const Value parameter : graph->parameters) copy_node(builder, *parameter.node, table);
  for (const auto& node : graph->nodes) {
    builder.set_location(node->location);
    if (next != loops.end() && next->products.front().back().value.node == node.get()) {
      build_loop(builder, *next, choose(*next).value(), table);
      ++next;
    }
    if (!node->types.empty() && table[node->first_value]) continue;
    std::vector<GraphPtr> regions = node->regions;
    for (GraphPtr& region : regions) region = build_loops(region, least_bytes, choose);
    const Values results = builder.copy(*node, looked_up(table, node->operands), std::move(regions)).results();
    std::ranges::copy(results, table.begin() + node->first_value);
  }
  return builder.finish(looked_up(table, graph->results));
}

}  // namespace
}  // namespace rabbet::passes::attention

namespace rabbet::passes {

GraphPtr attend_in_blocks(const GraphPtr& graph, int64_t least_bytes, int64_t least_masked_bytes) {
  using namespace attention;
  return build_loops(
      graph, std::min(least_bytes, least_masked_bytes), [&](const Loop& loop) -> std::optional<Blocking> {
        // Otherwise the planner makes the scores a few rows at a time by itself.
        const bool stores_scores = loop.sums_over_queries() || loop.reorders_rows;
        if (!loop.mask && !(stores_scores && loop.scores_bytes >= least_bytes)) return std::nullopt;
        if (!stores_scores) return Blocking{block_size(loop, std::min(loop.length / kMostVersions, kMostForwardBlock))};
        const int64_t queries = block_size(loop, kLeastBlock);
        return Blocking{queries, head_groups(loop, queries, std::min(kMostBlockBytes, least_bytes / kArraysInBlock))};
      });
}

GraphPtr attend_in_large_blocks(const GraphPtr& graph, int64_t least_bytes) {
  using namespace attention;
  return build_loops(graph, least_bytes, [&](const Loop& loop) -> std::optional<Blocking> {
    const int64_t queries = block_size(loop, loop.length / ceil_divide(2 * loop.scores_bytes, least_bytes));
    return Blocking{queries, head_groups(loop, queries, least_bytes)};
  });
}

}  // namespace rabbet::passes
