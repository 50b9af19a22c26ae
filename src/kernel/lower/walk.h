#pragma once

#include <vector>

#include "kernel/lower/cascade.h"
#include "kernel/lower/procedure.h"
#include "plan/schedule.h"
#include "plan/tree.h"

namespace rabbet::kernel {

// A point, or a vector of them.
struct Place {
  Point point;
  int lanes = 1;
};
// What one trip of the innermost loop covers, in row-major order.
using Places = std::vector<Place>;

// Which loops may end with a whole trip that steps back over points already done, and so need no code for a remainder.
enum class Overlap : uint8_t { None, ScalarLoops, All };

struct Box {
  Point origin;
  Dims extents;
  plan::Share share;
};

// Emits the loop nest `loops` over `box`, and threads `carried` through each `visit`. If the box holds the terms of a
// reduction, its `cascade` strip-mines the loops that are too long for one total.
Vals walk(Procedure& procedure, const plan::Loops& loops, const Box& box, Overlap overlap, const Vals& carried,
          FunctionRef<Vals(const Places& places, const Vals& carried)> visit, Cascade* cascade = nullptr);

}  // namespace rabbet::kernel
