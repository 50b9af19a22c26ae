#pragma once

#include <span>
#include <string>

#include "pjrt/objects.h"

// Converts between PJRT's descriptions of element types, layouts and memories and Rabbet's.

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

// The axis order that `layout` gives an array of `type`. Empty if the caller gave no layout.
std::span<const int64_t> minor_to_major(const Layout* layout, const Type& type);

// Where a new array goes: `memory`, or the default memory of `device` if that is null.
Memory* destination(Memory* memory, const Device* device);
runtime::Allocator& allocator_of(const Memory* memory);

}  // namespace rabbet::pjrt
