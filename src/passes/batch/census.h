#pragma once

#include "passes/batch/separation.h"
#include "passes/respell.h"

// What a separated graph spends its time and memory on.

namespace rabbet::passes {

// Roughly how many scalar instructions a node takes, without its regions if it is a loop or a branch.
double work_of(const Node& node);

// Work is for the whole batch, and for as many trips as each loop takes or usually would.
struct Census {
  double work = 0;
  double repeated_work = 0;      // What every slice would do again.
  double narrow_work = 0;        // On arrays whose rows waste much of a vector.
  double shared_work = 0;        // In products with an array that all lanes share.
  double factoring_work = 0;     // In linear algebra, whose kernels put lanes across the batch.
  double ops = 0;                // How many ops with the batch run, views apart.
  int64_t shared_bytes = 0;      // Of the arrays in those products.
  int64_t largest_bytes = 0;     // Of an array that is made for the whole batch.
  int64_t element_bytes = 4;     // Of its floats.
  bool has_mask = false;         // Some loop stops when its lanes are done.
  bool has_merged_axes = false;  // Some axis holds more than the batch.
};

Census census_of(const Separation& separation, int64_t lanes, const Core& core);

}  // namespace rabbet::passes
