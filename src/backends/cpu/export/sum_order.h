#pragma once

#include <optional>
#include <set>
#include <string>

#include "plan/plan.h"

// A row of an open batch must get the same bits whichever slice it falls in, and wherever in that slice. Elementwise
// ops always give the same bits, and short sums go in order. But the order of a long sum is the planner's choice, and
// that depends on the number of rows. So each size of slice is planned, and it is kept only if its sums come out alike.

namespace rabbet::cpu {

// A description of each long sum in a plan, apart from how many results it has.
using SumOrder = std::set<std::string>;

// Nothing, if the bits of a row might depend on its place among the others or on what they hold.
std::optional<SumOrder> sum_order_of(const plan::ProgramPlan& plan);

// The same question, for what only an optimised graph shows.
bool rows_may_sway_each_other(const Graph& optimized);

}  // namespace rabbet::cpu
