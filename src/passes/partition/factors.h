#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "passes/partition/digits.h"

// The sharding rule of each op: the loops, or *factors*, that the op could be written as. A matrix product has three,
// as in the einsum ik,kj->ij. Sharding a factor shards each axis that runs along it, and leaves the same op on smaller
// arrays. Here k is *contracted*: if it is sharded, each device gets a partial sum.

namespace rabbet::passes {

struct Factoring {
  // For each axis, the factors that run along it, major first. An axis with none must be whole.
  using Array = std::vector<Dims>;

  Dims sizes;
  std::vector<Array> arrays;  // The operands, then the results.
  // The factors that no result has. Where they are split, the devices' results are partial, and `combiner` joins them.
  Dims contracted;
  Op combiner = Op::Add;
  int counted_once = -1;  // An operand that only one of those devices may take in, such as a starting value.
};

Factoring factoring_of(const Node& node);
// The factoring of `count` arrays of `dims` that are sharded alike, axis by axis.
Factoring tie(const Dims& dims, size_t count);

// The digits of each factor.
using FactorSplits = std::vector<Dims>;

// Converts the split of one array into the digits of each factor.
FactorSplits project(const Factoring& factoring, size_t array, const Split& split, const Digits& digits);
// The inverse of project. A factor is sharded only if those before it on its axis are sharded down to single elements.
Split compose(const Factoring& factoring, size_t array, const FactorSplits& factors, const Digits& digits);

// If `list` is a prefix of `wanted`, appends the next digits up to the first that is `taken`, and adds them to `taken`.
// Returns whether `list` grew.
bool extend(Dims& list, const Dims& wanted, DigitSet& taken);

}  // namespace rabbet::passes
