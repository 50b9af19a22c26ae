#pragma once

#include <functional>
#include <vector>

#include "ir/type.h"

namespace rabbet::formats {

// Is given a program's parameters, in which each symbolic size is negative, and gives the types to read it with. It is
// not called if all sizes are known. The sizes that it chooses are marked where they are used (ir/open_size.h).
using ShapeChooser = std::function<std::vector<Type>(std::vector<Type> declared)>;

}  // namespace rabbet::formats
