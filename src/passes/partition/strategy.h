#pragma once

#include <span>
#include <vector>

#include "passes/partition/factors.h"

namespace rabbet::passes {

// How one op is sharded: the splits in which it takes its operands and gives its results.
struct Strategy {
  std::vector<Split> operands, results;
  DigitSet contracted = 0;  // The results are partial along these digits, besides the unreduced ones of their splits.
  Op combiner = Op::Add;
  int counted_once = -1;
};

// `held` is how each operand is split now, or null if any split is as easy to get. The strategy follows `preferred`,
// for the results, where that saves moving them, and never splits along `varying`.
Strategy choose_strategy(const Node& node, std::span<const Split* const> held, std::span<const Split> preferred,
                         DigitSet varying, const Digits& digits);

}  // namespace rabbet::passes
