#pragma once

#include <cstdint>

#include "support/context.h"

// From the row that each update of a scatter goes to, to where each row's updates start. With 3 rows:
//
//   ids {2, 0, 7, 2}  ->  order {1, 0, 3, 2}, offsets {0, 1, 1, 3}
//
// All arrays are of 32-bit integers. An id that is not a row's belongs to no segment.

namespace rabbet::support {

struct Segments {
  int64_t count = 0, rows = 0;
  int64_t parts = 1;  // Of the ids, which threads count apart. It has no effect on the results.
};

}  // namespace rabbet::support

extern "C" {
// A stable counting sort, of (ids) into (offsets, order, parts * (rows + 1) of scratch).
void rabbet_bucket(const int64_t* parameters, void* const* buffers, rabbet::support::Context* context);
// Of (ids), which ascend, into (offsets).
void rabbet_find_segments(const int64_t* parameters, void* const* buffers, rabbet::support::Context* context);
}
