#pragma once

#include <vector>

#include "plan/schedule.h"

namespace rabbet::plan {

// Estimates the cycles of the schedules of one stage that share their loops and lanes, and differ in the rest.
class ScheduleCost {
 public:
  ScheduleCost(const Stage& stage, const Dims& extents, const Schedule& shape, const Target& target, IndexSpace& space);

  struct Estimate {
    double cycles = 0;
    double instructions = 0;  // Of code.
  };
  Estimate operator()(const Schedule& schedule) const;
  // Whether copies of this loop over points would make some strided access part of a transpose.
  bool transposes_along(int64_t loop) const;

 private:
  struct Item {
    Variables variables = 0;
    double cycles = 0;
    double instructions = 0;
    // A strided access is cheaper beside its neighbours: with this many copies along `adjacent`, they are one
    // transpose.
    Variables adjacent = 0;
    int64_t neighbours = 0;
    double transposed_cycles = 0;
    const Index* streamed = nullptr;  // Its offset, if it is read once from beyond the cache.
  };

  void add_access(const Index& offset, const Type& type, bool is_store);
  void add(Item item);

  const Stage& stage_;
  const Dims& extents_;
  const Schedule& shape_;
  const Target& target_;
  const Costs& costs_;
  IndexSpace& space_;
  Variables terms_ = 0, unrolled_ = 0, moving_ = 0;
  double latency_ = 0;
  std::vector<Item> items_;
};

}  // namespace rabbet::plan
