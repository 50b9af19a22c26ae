#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/literal.h"

// Reads and writes NumPy's .npy and .npz files. Of the element types that NumPy lacks, integers are stored as bytes and
// floats as bit patterns.

namespace rabbet::formats {

struct NumpyArray {
  Literal literal;
  // True if the file gives no element type, as for most of ml_dtypes' types. The elements are then read as unsigned.
  bool is_untyped = false;
};

// Returns the array of a .npy file, or the arrays of a .npz file in order.
std::vector<NumpyArray> read_numpy_file(std::string_view bytes);
// Reinterprets `array` as elements of type `wanted`, if NumPy lacks that type and `array` has the type that would stand
// in for it. Otherwise returns the array unchanged. Throws InvalidArgument, with a message that starts with `name`, if
// a value does not fit, or if `array` is untyped although NumPy has `wanted`.
Literal restore_element(const NumpyArray& array, ElementType wanted, std::string_view name);

// Returns the contents of a .npy file that holds `array`.
std::string write_npy(const Literal& array);

}  // namespace rabbet::formats
