#pragma once

#include <vector>

#include "plan/schedule.h"

namespace rabbet::plan {

// The cost model for a family of one stage's schedules. They share the loops and lanes of `shape`, and differ in unroll
// factors, loop order and accumulators.
class ScheduleCost {
 public:
  ScheduleCost(const Stage& stage, const Dims& extents, const Schedule& shape, const Target& target, IndexSpace& space);

  struct Estimate {
    double cycles = 0;
    double instructions = 0;  // The size of the code.
  };
  Estimate operator()(const Schedule& schedule) const;
  // Whether unrolling this loop over points would make some strided access part of a transpose.
  bool transposes_along(int64_t loop) const;

 private:
  struct Item {
    Variables variables = 0;
    double cycles = 0;
    double instructions = 0;
    // A strided access is cheaper beside its neighbours: `neighbours` unrolled copies along the variables `adjacent`
    // merge into one transpose.
    Variables adjacent = 0;
    int64_t neighbours = 0;
    double transposed_cycles = 0;
    const Index* streamed = nullptr;  // The access's offset, if it is read once from beyond the cache.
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
