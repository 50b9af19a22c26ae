#pragma once

#include <optional>
#include <set>
#include <string>

#include "plan/plan.h"

// A row of an open (dynamic) batch must get the same bits in every slice size, and at every position in a slice.
// Elementwise ops always do, and short sums are sequential. But the planner chooses the order of a long sum, and its
// choice depends on the number of rows. So each slice size is planned, and kept only if its sum orders match.

namespace rabbet::cpu {

// A description of each long sum in a plan, apart from how many results it has.
using SumOrder = std::set<std::string>;

// Returns nothing if a row's bits might depend on its position or on the other rows' values.
std::optional<SumOrder> sum_order_of(const plan::ProgramPlan& plan);

// Whether one row's bits may depend on the other rows, through ops that only the optimised graph still shows.
bool rows_may_sway_each_other(const Graph& optimized);

}  // namespace rabbet::cpu
