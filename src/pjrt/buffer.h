#pragma once

#include <span>
#include <string>

#include "pjrt/objects.h"

// How PJRT describes arrays and their places.

namespace rabbet::pjrt {

// `element` is PJRT's number.
Type type_of(int32_t element, List<int64_t> dims);
int32_t number_of(ElementType element);

// The layout of all of Rabbet's arrays. Its address is PJRT's handle for it, and lasts as long as the process.
struct RowMajor {
  Dims minor_to_major;
  std::string text;  // Such as "{2,1,0}".
};
const RowMajor& row_major(int64_t rank);

// Of an array of `type`. Empty if the caller has given no layout.
std::span<const int64_t> minor_to_major(const Layout* layout, const Type& type);

// Either may be null.
Memory* destination(Memory* memory, const Device* device);
runtime::Allocator& allocator_of(const Memory* memory);

}  // namespace rabbet::pjrt
