#pragma once

#include <optional>

#include "ir/builder.h"

// A stencil's body works as well on a shorter array. Take the rows of
//
//   u[1:-1] = (u[:-2] + u[2:]) / 2
//
// and cut a band out of their middle: the same ops, with smaller sizes, give the right rows but for one on each side of
// the seam. Or give it a window from the middle: it treats the window's ends as boundaries, and only those rows are
// wrong. This finds how far such errors spread, and builds the body for fewer rows.
//
// A value is *long* if it has about as many rows as the carries. Short ones, such as the u[-1:] of a roll, may be taken
// from the ends of long ones and put back at the ends.

namespace rabbet::passes {

struct Band {
  // The axis of the rows in each value of the body, or -1 if it is not long.
  Dims axes;
  std::vector<bool> varies;  // By value: whether it depends on the long carries.
  int64_t rows = 0;
  int64_t reach = 0;   // How many more rows each trip spoils, from a seam or from a false boundary.
  int64_t margin = 0;  // The most rows by which any value within a trip is shifted, or is longer or shorter.
};

// `carry_axes` has the axis of the `rows` in each carry, or -1 for one that has to be independent of those.
std::optional<Band> find_band(const Graph& body, const Dims& carry_axes, int64_t rows);

// Builds one iteration on `carries`, whose long arrays have `cut` fewer rows. `window_of(x, axis)` removes the same
// rows from any other long array that the body reads.
Values build_shorter(Builder& builder, const Graph& body, const Band& band, int64_t cut, const Values& carries,
                     FunctionRef<Value(Value, int64_t axis)> window_of);

}  // namespace rabbet::passes
