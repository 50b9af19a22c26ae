#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/literal.h"

// NumPy's files. It lacks many element types: their integers are stored as bytes, and their floats as bit patterns.

namespace rabbet::formats {

struct NumpyArray {
  Literal literal;
  // Whether the file does not say what its elements are, as for most of ml_dtypes' types. They then read as unsigned.
  bool is_untyped = false;
};

// The array of a .npy file, or those of a .npz file in their order.
std::vector<NumpyArray> read_numpy_file(std::string_view bytes);
// `array` with the elements `wanted`, if NumPy lacks those and would store them as it has; or else as it is. Throws
// InvalidArgument, with a message that starts with `name`, if a value does not fit.
Literal restore_element(const NumpyArray& array, ElementType wanted, std::string_view name);

// The contents of a .npy file.
std::string write_npy(const Literal& array);

}  // namespace rabbet::formats
