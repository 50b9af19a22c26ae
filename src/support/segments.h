#pragma once

#include <cstdint>

#include "support/context.h"

// Groups the updates of a scatter by the row that each goes to, and finds where each row's updates start. With 3 rows:
//
//   ids {2, 0, 7, 2}  ->  order {1, 0, 3, 2}, offsets {0, 1, 1, 3}
//
// All arrays are of 32-bit integers. An id that is not a row's belongs to no segment.

namespace rabbet::support {

struct Segments {
  int64_t count = 0, rows = 0;
  int64_t parts = 1;  // How many parts of the ids threads count apart. It has no effect on the results.
};

}  // namespace rabbet::support

extern "C" {
// A stable counting sort. Buffers: the ids; the offsets, the order, and parts * (rows + 1) elements of scratch.
void rabbet_bucket(const int64_t* parameters, void* const* buffers, rabbet::support::Context* context);
// Finds the offsets for ids that are already sorted. Buffers: the ids; the offsets.
void rabbet_find_segments(const int64_t* parameters, void* const* buffers, rabbet::support::Context* context);
}
