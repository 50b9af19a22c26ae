#pragma once

#include <span>

#include "ir/builder.h"
#include "plan/target.h"

namespace rabbet::cpu::routines {

// Lowers the linear algebra of one graph to routines, whose code kernel/lower/algebra generates.
class AlgebraCalls {
 public:
  // `uses` is the graph's count_uses.
  AlgebraCalls(const Graph& graph, std::span<const int> uses, const plan::Target& target, int threads);

  // Builds the call that replaces `node`, a node of the graph. `operands` are its operands in the new graph.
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
