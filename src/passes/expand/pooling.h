#pragma once

#include "ir/builder.h"

namespace rabbet::passes {

// Whether `node` is a SelectAndScatter over small windows that tile its operand, as the gradient of most pooling is.
bool scatters_to_tiles(const Node& node);

// Lowers such a node to elementwise ops. Each element is in just one window, so it can test whether it is the one
// selected.
Value expand_scatter_to_tiles(Builder& builder, const Node& node);

}  // namespace rabbet::passes
