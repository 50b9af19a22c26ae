#include "replay/census.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace rabbet::replay {
namespace {

using Totals = std::map<Op, OpTotal>;

void add(Totals& totals, const OpTotal& more) {
  OpTotal& total = totals[more.op];
  total.op = more.op;
  total.count += more.count;
  total.cost.flops += more.cost.flops;
  total.cost.transcendentals += more.cost.transcendentals;
  total.cost.bytes_accessed += more.cost.bytes_accessed;
  constexpr size_t kFew = 3;
  for (const Type& type : more.largest) {
    if (std::ranges::count(total.largest, type) > 0) continue;
    total.largest.insert(std::ranges::upper_bound(total.largest, type.bytes(), std::greater(), &Type::bytes), type);
    if (total.largest.size() > kFew) total.largest.pop_back();
  }
}

const Totals& totals_of(const Graph& graph, std::map<const Graph*, Totals>& known) {
  Totals& totals = known[&graph];
  if (!totals.empty()) return totals;
  for (const auto& node : graph.nodes) {
    const bool only_runs_regions = node->op == Op::Call || node->op == Op::While || node->op == Op::Case;
    add(totals, {node->op, 1, only_runs_regions ? Cost() : cost_of(*node), node->types});
    if (!only_runs_regions) continue;
    for (const GraphPtr& region : node->regions) {
      for (const auto& [op, total] : totals_of(*region, known)) {
        if (op != Op::Parameter) add(totals, total);
      }
    }
  }
  return totals;
}

}  // namespace

std::vector<OpTotal> count_ops(const Graph& graph) {
  std::map<const Graph*, Totals> known;
  std::vector<OpTotal> list;
  for (const auto& [op, total] : totals_of(graph, known)) list.push_back(total);
  std::ranges::sort(list, std::greater(), [](const OpTotal& total) {
    return std::tuple(total.cost.flops + total.cost.transcendentals, total.cost.bytes_accessed, total.op);
  });
  return list;
}

}  // namespace rabbet::replay
