#pragma once

// What the planner takes things to cost, in cycles of one core. Only the choice between plans depends on these, so they
// have to be right to within a few tens of percent. tools/fit_costs.py times the machine that it runs on, and prints
// its record.

namespace rabbet::plan {

struct Costs {
  // For one vector, when there is enough else to do.
  double instruction = 0.5;
  double load = 0.5;
  double store = 1;
  double shuffle = 0.75;
  double gather_per_lane = 2;
  double partial_vector = 3;  // How many plain loads or stores one of an odd number of lanes is worth.

  double latency = 4;        // Of an addition or a multiply-add that waits for the last.
  double loop_trip = 1;      // Of a counter and its branch.
  double loop_exit = 3;      // Of starting and leaving an inner loop.
  double stream_start = 12;  // Of a read from beyond L2 that no prefetcher saw coming.

  // For each byte, where the work does not hide them.
  double from_l2 = 1.0 / 64;
  double from_memory = 1.0 / 12;
};

inline constexpr Costs kAvx2Costs = {};
inline constexpr Costs kAvx512Costs = {.partial_vector = 1.5};
inline constexpr Costs kNeonCosts = {};

}  // namespace rabbet::plan
