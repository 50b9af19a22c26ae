#pragma once

#include "ir/graph.h"

namespace rabbet::pjrt {

// Returns `graph` with `keeps_subnormals` set on every dot and convolution.
GraphPtr keeping_subnormals(const GraphPtr& graph);

}  // namespace rabbet::pjrt
