#pragma once

#include <span>
#include <vector>

#include "passes/partition/factors.h"

namespace rabbet::passes {

// How one op is sharded: the cuts in which it takes its operands and gives its results.
struct Strategy {
  std::vector<Cut> operands, results;
  DigitSet contracted = 0;  // The results are partial along these digits, besides the unreduced ones of their cuts.
  Op combiner = Op::Add;
  int counted_once = -1;
};

// `held` is how each operand is cut now, or null if any cut is as easy to get. The strategy follows `wished`, for the
// results, where that saves moving them, and never cuts along `varying`.
Strategy choose_strategy(const Node& node, std::span<const Cut* const> held, std::span<const Cut> wished,
                         DigitSet varying, const Digits& digits);

}  // namespace rabbet::passes
