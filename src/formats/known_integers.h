#pragma once

#include <optional>

#include "ir/graph.h"

namespace rabbet::formats {

// Constant-folds a short integer array, if it is computed from constants by the ops that programs use on shapes.
std::optional<Dims> known_integers(Value value, int max_depth = 256);
// For a `value` that known_integers() can fold, how each element depends on symbolic sizes: see ir/open_size.h.
Dims known_slopes(Value value);

}  // namespace rabbet::formats
