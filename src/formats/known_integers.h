#pragma once

#include <optional>

#include "ir/graph.h"

namespace rabbet::formats {

// The elements of a short integer array, if they follow from constants by the arithmetic that programs do on shapes.
std::optional<Dims> known_integers(Value value, int max_depth = 256);
// How those of a `value` that is known depend on open sizes: see ir/open_size.h.
Dims known_slopes(Value value);

}  // namespace rabbet::formats
