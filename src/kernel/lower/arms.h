#pragma once

#include <unordered_map>
#include <vector>

#include "base/function_ref.h"
#include "ir/graph.h"

// Finds the work in a stage that only one arm of a select needs, so that it can be skipped when no lane takes that arm.
// In `where(x < 0, log(sin(y)) - z, z)` the sine, the logarithm and the subtraction belong to the first arm, and z does
// not. The stage runs:
//
//   z = ...
//   if any lane has x < 0: first = log(sin(y)) - z
//   select(x < 0, first, z)
//
// That is how a piecewise function costs only the pieces that its arguments fall in. The bits do not change.

namespace rabbet::kernel {

class Arms {
 public:
  // Analyses the nodes that `roots` depend on and that the stage `computes`.
  Arms(const std::vector<const Node*>& roots, FunctionRef<bool(const Node&)> computes);

  // Whether `operand` of `select` has enough work of its own to be worth a branch.
  bool is_worth_skipping(const Node& select, int operand) const;
  // Whether only that operand of `select` needs `node`. The path between them then passes only through elementwise ops,
  // reshapes and the indices of gathers.
  bool owns(const Node& select, int operand, const Node& node) const;

 private:
  // Arms nest, and so make a tree. Its root, number 0, is the work that is always done.
  struct Arm {
    int parent = 0, depth = 0;
    double instructions = 0;
  };

  int common_ancestor(int first, int second) const;

  std::vector<Arm> arms_ = {{}};
  std::unordered_map<int, int> first_arms_;  // By the id of a select. Its second arm has the next number.
  std::unordered_map<int, int> owners_;      // By node id: the innermost arm that holds all its uses.
};

}  // namespace rabbet::kernel
