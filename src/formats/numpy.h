#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/literal.h"

// NumPy's files. It lacks many element types: their integers are stored as bytes, and their floats as bit patterns.

namespace rabbet::formats {

// The array of a .npy file, or those of a .npz file in their order. Untyped elements are read as unsigned integers.
std::vector<Literal> read_numpy_file(std::string_view bytes);
// `array` with the elements `wanted`, if NumPy lacks those and would store them as it has; or else as it is.
Literal restore_element(const Literal& array, ElementType wanted);

// The contents of a .npy file.
std::string write_npy(const Literal& array);

}  // namespace rabbet::formats
