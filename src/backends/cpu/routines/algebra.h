#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ir/builder.h"
#include "plan/target.h"

namespace rabbet::cpu::routines {

// From two of the names in support/algebra.h.
std::string algebra_symbol(std::string_view routine, std::string_view numbers);

// Spells the linear algebra of one graph as calls of the routines of support/algebra.h.
class AlgebraCalls {
 public:
  // `uses` is the graph's count_uses.
  AlgebraCalls(const Graph& graph, std::span<const int> uses, const plan::Target& target, int threads);

  // What stands for `node`, which is of the graph, given what stands for its operands.
  Values build(Builder& builder, const Node& node, Values operands) const;

 private:
  bool may_overwrite(Value operand) const;

  std::span<const int> uses_;
  const plan::Target& target_;
  int threads_;
  // For each value id, how many rows of its matrices are read, if only slices read it.
  Dims rows_read_;
};

}  // namespace rabbet::cpu::routines
