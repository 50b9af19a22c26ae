#pragma once

#include <vector>

#include "ir/cost.h"

namespace rabbet::replay {

struct OpTotal {
  Op op = Op::Parameter;
  double count = 0;  // A double, as nested calls can multiply the count beyond any integer.
  Cost cost;
  std::vector<Type> largest;  // A few of its results' types, the largest first.
};

// Totals for each kind of op in `graph`, the most flops first. A function counts once per call, and a loop's body once.
std::vector<OpTotal> count_ops(const Graph& graph);

}  // namespace rabbet::replay
