#include "backends/cpu/routines.h"

#include <algorithm>
#include <unordered_map>

#include "backends/cpu/routines/algebra.h"
#include "backends/cpu/routines/fft.h"
#include "backends/cpu/routines/sort.h"
#include "ir/builder.h"

namespace rabbet::cpu {
namespace {

bool has_routine(Op op) { return op == Op::Sort || op == Op::TopK || op == Op::Fft || is_linear_algebra(op); }

// Unlike rabbet::rewrite, it knows which results are used, and leaves alone the graphs that have nothing to change.
class Rewriter {
 public:
  Rewriter(int threads, const plan::Target& target) : threads_(threads), target_(target) {}

  GraphPtr rewritten(const GraphPtr& graph) {
    if (const auto found = done_.find(graph.get()); found != done_.end()) return found->second;
    const bool changes = std::ranges::any_of(graph->nodes, [&](const auto& node) {
      return has_routine(node->op) ||
             std::ranges::any_of(node->regions, [&](const GraphPtr& region) { return rewritten(region) != region; });
    });
    GraphPtr result = changes ? rebuilt(*graph) : graph;
    done_.emplace(graph.get(), result);
    return result;
  }

 private:
  GraphPtr rebuilt(const Graph& graph) {
    const std::vector<int> uses = count_uses(graph);
    const routines::AlgebraCalls algebra(graph, uses, target_, threads_);
    Builder builder(graph.name);
    Values replacements(graph.value_count);
    const auto replaced = [&](Values values) {
      for (Value& value : values) value = replacements[value.id()];
      return values;
    };
    for (const Value parameter : graph.parameters) {
      replacements[parameter.id()] = builder.copy(*parameter.node, {}).result();
    }
    const routines::RankFinder finder(graph);
    for (const auto& node : graph.nodes) {
      if (node->op == Op::Parameter) continue;
      routines::Demand demand = {std::span(uses).subspan(node->first_value, node->types.size())};
      if (node->op == Op::Sort || node->op == Op::TopK) demand.ranks = finder.ranks_read(*node);
      // The program may compute which ranks it reads only after the sort. The sort needs them, so hoist those ops.
      for (routines::RankRun& run : demand.ranks) {
        if (!run.starts) continue;
        const std::vector<const Node*> needed = routines::needed_ahead(run.starts, *node).value();
        for (const Node* later : needed)
          replacements[later->first_value] = builder.copy(*later, replaced(later->operands)).result();
        run.starts = replacements[run.starts.id()];
      }
      builder.set_location(node->location);
      std::ranges::copy(is_linear_algebra(node->op) ? algebra.build(builder, *node, replaced(node->operands))
                                                    : build(builder, *node, replaced(node->operands), demand),
                        replacements.begin() + node->first_value);
    }
    return builder.finish(replaced(graph.results));
  }

  Values build(Builder& builder, const Node& node, Values operands, const routines::Demand& demand) {
    std::vector<GraphPtr> regions = node.regions;
    for (GraphPtr& region : regions) region = rewritten(region);
    switch (node.op) {
      case Op::Sort: return routines::sort(builder, operands, node.attrs<SortAttrs>(), regions[0], demand, threads_);
      case Op::TopK: return routines::top_k(builder, operands[0], node.attrs<TopKAttrs>(), demand, threads_);
      case Op::Fft: return {routines::fft(builder, operands[0], node.attrs<FftAttrs>(), node.type(), threads_)};
      default: return builder.copy(node, std::move(operands), std::move(regions)).results();
    }
  }

  int threads_;
  const plan::Target& target_;
  std::unordered_map<const Graph*, GraphPtr> done_;
};

}  // namespace

GraphPtr call_routines(const GraphPtr& graph, int threads, const plan::Target& target) {
  return Rewriter(threads, target).rewritten(graph);
}

}  // namespace rabbet::cpu
