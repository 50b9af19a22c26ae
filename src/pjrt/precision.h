#pragma once

#include "ir/graph.h"

namespace rabbet::pjrt {

// `graph` with each product and convolution at the highest precision, which is the one that keeps subnormals.
GraphPtr at_highest_precision(const GraphPtr& graph);

}  // namespace rabbet::pjrt
