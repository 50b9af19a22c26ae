#pragma once

#include <vector>

#include "plan/stage.h"
#include "plan/target.h"

// Chooses the loops of one stage: which axis is vectorised, and the unroll factors. For C[i,j] = sum over k of
// A[i,k] * B[k,j] on AVX2, the *points* are i and j, the *terms* are k, and the schedule is a register tile:
//
//   for j, 8 lanes, unrolled twice:
//     for i, unrolled 6 times:
//       for k: the 12 vectors of sums += A[i,k] * B[k,j]
//
// If B is transposed, the lanes go on k instead, and are added up at the end. schedule.cc lists the candidates, and
// schedule_cost.cc estimates each from its loads, shuffles, arithmetic and chains of dependent additions.

namespace rabbet::plan {

struct Loop {
  int64_t extent = 1;
  int lanes = 1;       // More than 1 if it is the vector loop.
  int64_t unroll = 1;  // The unroll factor: how many copies of the body are side by side in each trip.
  Dims splits;         // Index-set splitting: the loop is split into separate loops at these positions.

  int64_t block() const { return lanes * unroll; }
  bool operator==(const Loop&) const = default;
};

// How a box of points is walked.
struct Loops {
  // One for each axis, except that the last stands for all the axes that remain, in row-major order.
  std::vector<Loop> loops;
  Dims order;  // Outermost first.

  // The loop with lanes, or -1.
  int64_t vector_loop() const;
  bool is_unrolled() const;
  bool operator==(const Loops&) const = default;
};

// The anchor's loops run inside the others. If both have lanes, each lane of the outer vector has a vector of partial
// results of its own, and those are folded after the last term.
struct Schedule {
  Loops points;
  Loops terms;
  // A large matrix that a thin product reads once, and how many elements ahead of each load to prefetch it.
  Value streamed;
  int64_t prefetch_distance = 0;
  int partials = 1;  // Accumulators for each point. The unrolled copies of the terms use them in turn.
  int64_t part = 0;  // If a scan is cut into parts, the number of terms in each.
  double cycles = 0;
  double instructions = 0;  // The size of the code.

  bool has_loops_of(const Schedule& other) const { return points == other.points && terms == other.terms; }
};

// The cheapest way that the model finds to run `stage` over a box of `extents`. Code takes time to compile, so each
// instruction has to save `price` cycles over the whole stage.
Schedule choose_schedule(const Stage& stage, const Dims& extents, double price, const Target& target,
                         IndexSpace& space);

// The candidates for autotuning a product: `schedule` itself, and then the other register tiles that are worth timing.
// In all of them, each point takes its terms in the same order.
std::vector<Schedule> other_register_tiles(const Stage& stage, const Schedule& schedule, const Target& target);

// The `price` for choose_schedule() at which a graph gains about as much by running sooner as it loses by compiling
// longer. The graph consists of `stages` and of other work that takes `other_cycles`.
double instruction_price(std::span<const Stage> stages, double other_cycles, const Target& target);

int widest_lanes(int element_bytes, const Target& target);

}  // namespace rabbet::plan
