#pragma once

#include <vector>

#include "plan/arena.h"
#include "plan/plan.h"

namespace rabbet::plan {

// Where a graph finds its parameters and leaves its results. A parameter may be overwritten only if its buffer is also
// a result's. kNoBuffer marks a tiny value, or a result that may stay wherever it is.
struct Boundary {
  std::vector<BufferId> parameters, results;
  // Allows double buffering: a result may be written beside the parameter that it replaces, and the two then swap.
  bool may_swap = false;

  std::vector<Alias> reuses() const;
};

// The live ranges of temporaries: for each step, the buffers that it is the first to need, and those that it is the
// last to need. One more entry follows for the final copies.
struct Lifetimes {
  std::vector<std::vector<BufferId>> opens, closes;
};

// Gives a buffer to each value that the ordered steps of `plan` store, and adds the copies that cannot be avoided.
Lifetimes assign_buffers(Plan& plan, const Boundary& boundary, Arena& arena);

}  // namespace rabbet::plan
