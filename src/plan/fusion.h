#pragma once

#include <vector>

#include "plan/stage.h"

// Loop fusion. It works back from the results, and asks of each value whether its readers should recompute it or load
// it. For the softmax y = e / sum(e), where e = exp(x - max(x)) and the reductions run along rows:
//
//   divide    is a result, so it is stored. It is the root of stage 4, which wants e and the sum.
//   sum       would be recomputed for each element of its row, so it is stage 3. It wants e.
//   exp       has two readers and costs more than a store and a load, so it is stage 2.
//   subtract  has one reader, and is fused into stage 2, as the broadcasts are into their readers.
//   max       is stage 1.
//
// A request for an element carries its index, so a slice or a transpose costs nothing: it only changes that index. The
// long reduction that a stage computes, if any, is its *anchor*. steps.h then groups stages into nests.

namespace rabbet::plan {

enum class Placement : uint8_t {
  Fused,      // Computed wherever an element is wanted.
  Registers,  // Tiny, and computed from tiny operands.
  Stage,      // An output of a stage.
  Whole,      // Made from whole arrays: parameters, constants, control flow and calls.
};

struct Fusion {
  std::vector<Placement> placements;  // By node.
  std::vector<Stage> stages;          // In the order of their roots, which is a topological order.
};

// Decides which values are stored. Each of the others is recomputed by the stages that use it, if that costs less.
Fusion fuse(const Graph& graph, IndexSpace& space);

// The value whose bytes `value` shares: reshapes, barriers and a loop's unchanged carries alias their operands.
Value storage_of(Value value);
// Whether `operand` is a splat that is not tiny. An in-place update of one starts with a fill, and does not read it.
bool is_filled(Value operand);
// The results of `node` that are in-place updates, each paired with the operand that it starts as.
std::vector<Alias> updated_operands(const Node& node);

}  // namespace rabbet::plan
