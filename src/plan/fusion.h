#pragma once

#include <vector>

#include "plan/stage.h"

namespace rabbet::plan {

enum class Placement : uint8_t {
  Fused,      // Computed wherever an element is wanted.
  Registers,  // Tiny, and computed from tiny operands.
  Stage,      // An output of a stage.
  Whole,      // Made from whole arrays: parameters, constants, control flow and calls.
};

struct Fusion {
  std::vector<Placement> placements;  // By node.
  std::vector<Stage> stages;          // In the order of their roots, which is an order that they can run in.
};

// Decides which values are stored. Each of the others is recomputed by the stages that use it, if that costs less.
Fusion fuse(const Graph& graph, IndexSpace& space);

// The value whose bytes `value` shares: reshapes, barriers and what a loop leaves unchanged need none of their own.
Value storage_of(Value value);
bool is_unchanged_by(const Node& loop, size_t carried);
// Whether an update of `operand` starts by filling memory with a constant, and so does not read it.
bool is_filled(Value operand);
// The results of `node` that start as one of its operands.
std::vector<Alias> updated_operands(const Node& node);

}  // namespace rabbet::plan
