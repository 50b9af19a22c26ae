#include "formats/layout.h"

#include <algorithm>

namespace rabbet::formats {

Literal to_row_major(const Literal& stored, const Dims& minor_to_major) {
  const Type& type = stored.type();
  const Dims order(minor_to_major.rbegin(), minor_to_major.rend());
  if (std::ranges::is_sorted(order) || type.size() == 0) return stored;
  const Dims dims = pick(type.dims, order), strides = pick(strides_of(type.dims), order);
  const int width = byte_width(type.element);
  Literal array(type);
  Dims index(order.size(), 0);
  const std::byte* next = stored.data();
  do {
    int64_t offset = 0;
    for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
    std::memcpy(array.data() + offset * width, next, width);
    next += width;
  } while (advance(index, dims));
  return array;
}

}  // namespace rabbet::formats
