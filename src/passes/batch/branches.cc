// `vmap` turns a `cond` into both of its branches and a select. This skips a costly branch where no lane takes it:
//
//   select(p, f(x), y)   becomes   select(p, any(p) ? f(x) : 0, y)
//
// In a large batch some lane nearly always does, so there each slice of the batch decides for itself. This is for
// branches with loops, products or sums. One that is only elementwise is skipped a vector at a time: see
// kernel/lower/arms.h.

#include <algorithm>
#include <map>
#include <unordered_set>

#include "ir/term.h"
#include "passes/batch/for_all.h"
#include "passes/excerpt.h"
#include "passes/rewriting.h"
#include "passes/simplify/rules.h"

namespace rabbet::passes {
namespace {

// The least work for each element of a branch's results that pays for storing them, and for a mispredicted jump.
constexpr double kLeastBranchWork = 160;
// A multiply-add of a product costs this much less than another op.
constexpr double kProductDiscount = 4;

// The predicate of a select, which has one element or one for each place along `axis`.
struct Lanes {
  Value predicate;
  int64_t axis = kWhole;
};

std::optional<Lanes> lanes_of(const Node& select) {
  Value p = select.operand(0);
  Dims axes = long_axes(p.dims());
  if (const std::optional<Spread> spread = spread_of(p)) std::tie(p, axes) = std::pair(spread->source, spread->axes);
  while (p.op() == Op::Reshape) p = p->operand(0);
  if (axes.size() > 1 || splat_of(p)) return std::nullopt;
  return Lanes{p, axes.empty() ? kWhole : axes[0]};
}

// The ops that are needed only by one side of a group of selects with the same predicate.
struct Branch {
  Value predicate;
  size_t side = 0;  // Which operand of the selects: 1 if true, 2 if false.
  std::vector<const Node*> selects;
  Dims axes;
  Excerpt cone;
  Values built;
};

class Finder {
 public:
  // For each select, the branches that it reads.
  std::unordered_map<const Node*, std::vector<std::shared_ptr<Branch>>> found;

  void search(const Graph& graph) {
    if (!searched_.insert(&graph).second) return;
    std::map<int, std::vector<const Node*>> groups;  // By the predicate.
    for (const auto& node : graph.nodes) {
      for (const GraphPtr& region : node->regions) {
        if (is_control_flow(*node) || node->op == Op::ForAll) search(*region);
      }
      const std::optional<Lanes> lanes = node->op == Op::Select ? lanes_of(*node) : std::nullopt;
      if (lanes) groups[lanes->predicate.id()].push_back(node.get());
    }
    if (groups.empty()) return;
    // A select inside a branch that was already examined is skipped, which keeps the search linear.
    const std::vector<int> uses = count_uses(graph);
    std::vector<bool> is_seen(graph.nodes.size());
    std::vector<const std::vector<const Node*>*> latest_first;
    for (const auto& [predicate, selects] : groups) latest_first.push_back(&selects);
    std::ranges::sort(latest_first, std::greater(), [](const auto* selects) { return selects->back()->id; });
    for (const auto* selects : latest_first) {
      for (const size_t side : {1, 2}) search(*selects, side, uses, is_seen);
    }
  }

 private:
  void search(std::vector<const Node*> selects, size_t side, const std::vector<int>& uses, std::vector<bool>& is_seen) {
    std::erase_if(selects, [&](const Node* select) { return is_seen[select->id] || splat_of(select->operand(side)); });
    // The branch runs at the first select, so all its arms have to come before that.
    while (!selects.empty() && selects.front()->id <= selects.back()->operand(side)->id) selects.erase(selects.begin());
    std::erase_if(selects, [&, first = selects.empty() ? 0 : selects.front()->id](const Node* select) {
      return select->operand(side)->id >= first || select->operand(side).op() == Op::Parameter;
    });
    if (selects.empty()) return;
    Branch branch = {lanes_of(*selects.front())->predicate, side, selects};
    Values arms;
    double work = 0, elements = 0;
    bool is_elementwise = true;
    for (const Node* select : selects) {
      arms.push_back(select->operand(side));
      branch.axes.push_back(lanes_of(*select)->axis);
      elements += static_cast<double>(select->type().size());
    }
    branch.cone = exclusive_cone(arms, uses, [&](const Node& node) {
      if (is_seen[node.id] || node.op == Op::Scatter || node.op == Op::DynamicUpdateSlice) return false;
      is_seen[node.id] = node.op != Op::Broadcast && node.op != Op::Iota;
      is_elementwise &= has(node.op, kElementwise | kRearranges) || node.op == Op::Gather || node.op == Op::Iota;
      // A sum of cheap terms is better left where it can fuse with their producer.
      if (node.op == Op::Reduce || node.op == Op::Dot) {
        const int64_t terms = node.op == Op::Dot
                                  ? std::min(node.operand(0).type().size(), node.operand(1).type().size())
                                  : node.operand(0).type().size();
        elements = std::max(elements, static_cast<double>(terms) / kProductDiscount);
      }
      work += node.op == Op::While ? kLeastBranchWork * elements
                                   : work_of(node) / (node.op == Op::Dot ? kProductDiscount : 1);
      return true;
    });
    if (is_elementwise || work < kLeastBranchWork * elements) return;
    const auto shared = std::make_shared<Branch>(std::move(branch));
    for (const Node* select : selects) found[select].push_back(shared);
  }

  std::unordered_set<const Graph*> searched_;
};

// Runs `branch` on `arguments` if any element of `takes` is true, and otherwise gives zeros.
Values if_any(Builder& builder, Value takes, const Values& arguments,
              FunctionRef<Values(Builder&, const Values&)> branch) {
  Builder taken("taken"), skipped("skipped");
  Values parameters, zeros;
  for (const Value argument : arguments) {
    parameters.push_back(taken.parameter(argument.type()));
    skipped.parameter(argument.type());
  }
  const GraphPtr costly = taken.finish(branch(taken, parameters));
  for (const Value result : costly->results)
    zeros.push_back(skipped.splat(result.dims(), Literal(Type{result.element(), {}})));
  const Value any = builder.reduce(Op::Or, takes, {0});
  return builder
      .add({.op = Op::Case, .operands = prepended(any, arguments), .regions = {skipped.finish(zeros), costly}})
      .results();
}

std::optional<Values> in_slices(Builder& builder, const Branch& branch, Value takes, const Values& inputs,
                                const Core& core) {
  const Graph& cone = *branch.cone.graph;
  const int64_t lanes = takes.type().size();
  const auto seed = std::ranges::find_if(cone.results, [](Value x) { return x.op() != Op::Parameter; });
  if (lanes == 1 || seed == cone.results.end()) return std::nullopt;
  const std::optional<Separation> separation =
      separate(cone, *seed, branch.axes[seed - cone.results.begin()], lanes, true);
  if (!separation) return std::nullopt;
  for (size_t i = 0; i < cone.results.size(); ++i) {
    const int64_t axis = separation->axes[cone.results[i].id()];
    if (axis != kWhole && axis != branch.axes[i]) return std::nullopt;
  }
  Census census = census_of(*separation, lanes, core);
  census.has_mask = true;
  const std::optional<Slicing> slicing = choose_slicing(census, lanes, 0, core);
  if (!slicing) return std::nullopt;

  const Values operands = prepended(takes, inputs);
  return for_all_slices(
      builder, *slicing, operands, Dims(operands.size(), kWhole), branch.axes,
      [&](Builder& trip, Value start, Values arguments) {
        const Value own = trip.dynamic_slice(std::exchange(arguments[0], start), {start}, {slicing->size});
        return if_any(trip, own, arguments, [&](Builder& taken, const Values& inside) {
          return build_slice(taken, *separation, *slicing, inside[0], {inside.begin() + 1, inside.end()}, branch.axes);
        });
      });
}

Values build(Builder& builder, const Branch& branch, const Values& table, const Core& core) {
  const Term holds = Term(builder, table[branch.predicate.id()]).reshaped({branch.predicate.type().size()});
  const Value takes = branch.side == 1 ? holds : holds.apply(Op::Not);
  const Values inputs = looked_up(table, branch.cone.inputs);
  if (std::optional<Values> arms = in_slices(builder, branch, takes, inputs, core)) return *std::move(arms);
  return if_any(builder, takes, inputs,
                [&](Builder& taken, const Values& inside) { return taken.splice(*branch.cone.graph, inside); });
}

}  // namespace

GraphPtr skip_untaken_branches(const GraphPtr& graph, const Core& core) {
  Finder finder;
  finder.search(*graph);
  if (finder.found.empty()) return graph;
  return expand_outermost(
      graph, [&](const Node& node) { return finder.found.contains(&node); },
      [&](Builder& builder, const Node& select, const Surroundings& around) {
        Values operands = looked_up(around.table, select.operands);
        for (const std::shared_ptr<Branch>& branch : finder.found[&select]) {
          const auto arm = std::ranges::find(branch->selects, &select) - branch->selects.begin();
          if (arm == 0) branch->built = build(builder, *branch, around.table, core);
          operands[branch->side] = branch->built[arm];
        }
        return std::optional(builder.copy(select, std::move(operands)).results());
      });
}

}  // namespace rabbet::passes
