#pragma once

#include <string>
#include <string_view>

// The constants of the cost model, in cycles of one core. Only the choice between plans depends on these, so they have
// to be right to within a few tens of percent. tools/fit_costs.py times the machine that it runs on, and prints its
// record.

namespace rabbet::plan {

struct Costs {
  // The reciprocal throughput of each, for one vector.
  double instruction, load, store, shuffle;
  double gather_per_lane;
  double partial_vector;  // How many plain loads or stores one of an odd number of lanes is worth.
  double latency;         // The latency of an addition or a multiply-add that depends on the previous one.
  double loop_trip;       // Stepping a loop's counter, and its branch.
  double loop_exit;       // Starting and leaving an inner loop.
  double stream_start;    // A read from beyond L2 that no prefetcher predicted.
  double from_memory;     // For each byte from beyond L2, where the work does not hide it.
};

// Fitted on a Zen 3, where its estimates are typically within 1.2 times.
inline constexpr Costs kAvx2Costs = {.instruction = 0.45,
                                     .load = 0.48,
                                     .store = 0.9,
                                     .shuffle = 1.1,
                                     .gather_per_lane = 1.2,
                                     .partial_vector = 2.4,
                                     .latency = 4.8,
                                     .loop_trip = 0.95,
                                     .loop_exit = 2.9,
                                     .stream_start = 12,
                                     .from_memory = 0.044};
// These two are yet to be fitted. They are round figures for a core with two vector pipes, with and without masks.
inline constexpr Costs kAvx512Costs = {.instruction = 0.5,
                                       .load = 0.5,
                                       .store = 1,
                                       .shuffle = 0.75,
                                       .gather_per_lane = 2,
                                       .partial_vector = 1.5,
                                       .latency = 4,
                                       .loop_trip = 1,
                                       .loop_exit = 3,
                                       .stream_start = 12,
                                       .from_memory = 1.0 / 12};
inline constexpr Costs kNeonCosts = {.instruction = 0.5,
                                     .load = 0.5,
                                     .store = 1,
                                     .shuffle = 0.75,
                                     .gather_per_lane = 2,
                                     .partial_vector = 3,
                                     .latency = 4,
                                     .loop_trip = 1,
                                     .loop_exit = 3,
                                     .stream_start = 12,
                                     .from_memory = 1.0 / 12};

// `costs` with the fields that `settings` gives, as in "load=0.5,store=1". The fit uses that to try other values.
Costs with_settings(Costs costs, std::string_view settings);
// All the fields of `costs`, in the form that with_settings() reads.
std::string to_string(const Costs& costs);

}  // namespace rabbet::plan
