#pragma once

#include "passes/batch/separation.h"
#include "passes/decompose.h"

// Estimates where a batched graph spends its time and memory, for choosing how to slice the batch (for_all.h).

namespace rabbet::passes {

// Roughly how many scalar instructions a node takes, without its regions if it is a loop or a branch.
double work_of(const Node& node);

// Work is counted for the whole batch. A loop counts for its trip count, or for a typical one if that is unknown.
struct Census {
  double work = 0;
  double repeated_work = 0;      // Work without a batch axis, which every slice would repeat.
  double narrow_work = 0;        // On arrays whose rows waste much of a vector.
  double shared_work = 0;        // In products with an array that all lanes share.
  double factoring_work = 0;     // In linear algebra, whose kernels put lanes across the batch.
  double ops = 0;                // How many batched ops run, not counting views.
  int64_t shared_bytes = 0;      // The size of the shared arrays in those products.
  int64_t largest_bytes = 0;     // The size of the largest array that is made for the whole batch.
  int64_t element_bytes = 4;     // The size of the graph's floats.
  bool has_mask = false;         // Some loop stops when its lanes are done.
  bool has_merged_axes = false;  // Some axis is the batch merged with another axis.
};

Census census_of(const Separation& separation, int64_t lanes, const Core& core);

}  // namespace rabbet::passes
