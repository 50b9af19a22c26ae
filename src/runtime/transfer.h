#pragma once

#include <functional>
#include <span>

#include "runtime/buffer.h"

// Arrays on their way between the caller's memory and buffers.

namespace rabbet::runtime {

struct HostArray {
  Type type;
  const void* data = nullptr;
  Dims byte_strides;  // Of any sign; empty if the array is dense and row-major.

  bool is_dense() const;
};

// The byte strides of a dense array whose axes lie in memory in this order.
Dims byte_strides_of(const Type& type, std::span<const int64_t> minor_to_major);

// Large copies use the thread pool.
void copy_bytes(std::byte* to, const std::byte* from, int64_t bytes);
struct Address {
  std::byte* data;
  RemoteMemory* memory;  // Null for the host's.
};
void copy_bytes(Address to, Address from, int64_t bytes);
// Writes the elements of `array` in row-major order.
void copy_dense(std::byte* to, const HostArray& array);

// The allocator may be a RemoteMemory, here and in `duplicate`.
BufferPtr copy_from_host(const HostArray& array, Allocator& allocator);
// A buffer that uses the memory of `array`, which must be dense and aligned to its elements. `give_back` runs when the
// last use is over.
BufferPtr borrow_from_host(const HostArray& array, std::function<void()> give_back);

// These return at once, and copy when `source` is written. An empty `minor_to_major` means row-major.
EventPtr copy_to_host(const BufferPtr& source, void* to, std::span<const int64_t> minor_to_major = {});
BufferPtr duplicate(const BufferPtr& source, Allocator& allocator);

}  // namespace rabbet::runtime
