#pragma once

#include "ir/graph.h"

namespace rabbet::pjrt {

// Returns `graph` with `keeps_subnormals` set on every dot and convolution.
GraphPtr at_highest_precision(const GraphPtr& graph);

}  // namespace rabbet::pjrt
