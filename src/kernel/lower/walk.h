#pragma once

#include <vector>

#include "kernel/lower/procedure.h"
#include "plan/schedule.h"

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
};

// Builds `loops` over `box`, and threads `carried` through each `visit`.
Vals walk(Procedure& procedure, const plan::Loops& loops, const Box& box, Overlap overlap, const Vals& carried,
          FunctionRef<Vals(const Places& places, const Vals& carried)> visit);

}  // namespace rabbet::kernel
