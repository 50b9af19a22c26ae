#pragma once

#include "ir/builder.h"

namespace rabbet::formats {

// A scan as HLO and CHLO write it. Its `step` takes a slice of each input, the carries and the captures, and returns a
// slice of each output and the new carries.
struct SteppedScan {
  Values inputs, carries, captures;
  GraphPtr step;
  ScanAttrs attrs;
  bool is_associative = false;
};

// Returns the outputs, followed by the final carries. In general that takes a loop. If the step is one elementwise
// combiner that may be reassociated, as in JAX's cumsum for a GPU, it is an Op::Scan, which is faster and accumulates
// less rounding error. There must be an input.
Values add_scan(Builder& builder, const SteppedScan& scan, const Location& where);

}  // namespace rabbet::formats
