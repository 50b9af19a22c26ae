#pragma once

#include <string>
#include <string_view>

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

  double latency = 4;             // Of an addition or a multiply-add that waits for the last.
  double loop_trip = 1;           // Of a counter and its branch.
  double loop_exit = 3;           // Of starting and leaving an inner loop.
  double stream_start = 12;       // Of a read from beyond L2 that no prefetcher saw coming.
  double from_memory = 1.0 / 12;  // For each byte from beyond L2, where the work does not hide it.
};

// `costs` with the fields that `settings` gives, as in "load=0.5,store=1". The fit uses that to try other values.
Costs with_settings(Costs costs, std::string_view settings);
// All its fields, in that form.
std::string to_string(const Costs& costs);

inline constexpr Costs kAvx2Costs = {};
inline constexpr Costs kAvx512Costs = {.partial_vector = 1.5};
inline constexpr Costs kNeonCosts = {};

}  // namespace rabbet::plan
