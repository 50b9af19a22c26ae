#include "runtime/transfer.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "base/thread_pool.h"

namespace rabbet::runtime {
namespace {

constexpr int64_t kCopyChunk = int64_t{1} << 20;
constexpr int64_t kTile = 32;

// One axis of a copy, with strides in bytes.
struct Axis {
  int64_t size = 1, from = 0, to = 0;
};

template <int kWidth>
void copy_tiles(std::byte* to, const std::byte* from, Axis rows, Axis columns) {
  for (int64_t top = 0; top < rows.size; top += kTile) {
    for (int64_t left = 0; left < columns.size; left += kTile) {
      for (int64_t i = top; i < std::min(top + kTile, rows.size); ++i) {
        for (int64_t j = left; j < std::min(left + kTile, columns.size); ++j) {
          std::memcpy(to + i * rows.to + j * kWidth, from + i * rows.from + j * columns.from, kWidth);
        }
      }
    }
  }
}

// `columns` is the destination's last axis, so its stride there is the width of an element.
void copy_plane(std::byte* to, const std::byte* from, Axis rows, Axis columns) {
  if (columns.from == columns.to) {
    for (int64_t i = 0; i < rows.size; ++i)
      std::memcpy(to + i * rows.to, from + i * rows.from, columns.size * columns.to);
    return;
  }
  switch (columns.to) {
    case 1: return copy_tiles<1>(to, from, rows, columns);
    case 2: return copy_tiles<2>(to, from, rows, columns);
    case 4: return copy_tiles<4>(to, from, rows, columns);
    case 8: return copy_tiles<8>(to, from, rows, columns);
    default: return copy_tiles<16>(to, from, rows, columns);
  }
}

// The axes of a copy, minor to major. Those of size 1 are dropped, and neighbours are merged where the source allows.
std::vector<Axis> axes_of(const HostArray& array) {
  std::vector<Axis> axes;
  int64_t dense_stride = byte_width(array.type.element);
  for (int64_t i = array.type.rank() - 1; i >= 0; --i) {
    const Axis axis = {array.type.dims[i], array.byte_strides[i], dense_stride};
    dense_stride *= axis.size;
    if (axis.size == 1) continue;
    if (!axes.empty() && axis.from == axes.back().size * axes.back().from) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

std::shared_ptr<const Storage> storage_in(Allocator& allocator, int64_t bytes) {
  return std::make_shared<const Storage>(allocator, bytes, dynamic_cast<RemoteMemory*>(&allocator));
}

}  // namespace

bool HostArray::is_dense() const {
  if (byte_strides.empty() || type.size() == 0) return true;
  int64_t dense_stride = byte_width(type.element);
  for (int64_t i = type.rank() - 1; i >= 0; --i) {
    if (type.dims[i] != 1 && byte_strides[i] != dense_stride) return false;
    dense_stride *= type.dims[i];
  }
  return true;
}

Dims byte_strides_of(const Type& type, std::span<const int64_t> minor_to_major) {
  Dims strides(type.rank());
  int64_t stride = byte_width(type.element);
  for (const int64_t axis : minor_to_major) {
    strides.at(axis) = stride;
    stride *= type.dims[axis];
  }
  return strides;
}

void copy_bytes(std::byte* to, const std::byte* from, int64_t bytes) {
  if (bytes < 2 * kCopyChunk) {
    std::copy_n(from, bytes, to);
    return;
  }
  ThreadPool::shared().parallel_for(ceil_divide(bytes, kCopyChunk), [&](int64_t begin, int64_t end) {
    std::copy(from + begin * kCopyChunk, from + std::min(bytes, end * kCopyChunk), to + begin * kCopyChunk);
  });
}

void copy_bytes(Address to, Address from, int64_t bytes) {
  if (bytes == 0) return;
  if (from.memory == nullptr)
    return to.memory != nullptr ? to.memory->upload(to.data, from.data, bytes) : copy_bytes(to.data, from.data, bytes);
  if (to.memory == nullptr) return from.memory->download(to.data, from.data, bytes);
  if (to.memory == from.memory) return to.memory->copy(to.data, from.data, bytes);
  const Storage staged(PoolAllocator::shared(), bytes);
  from.memory->download(staged.data(), from.data, bytes);
  to.memory->upload(to.data, staged.data(), bytes);
}

void copy_dense(std::byte* to, const HostArray& array) {
  const auto* from = static_cast<const std::byte*>(array.data);
  if (array.is_dense()) return copy_bytes(to, from, array.type.bytes());

  // Copying planes of the axes that are closest together on each side uses whole cache lines of both.
  std::vector<Axis> axes = axes_of(array);
  std::sort(axes.begin() + 1, axes.end(), [](Axis a, Axis b) { return std::abs(a.from) < std::abs(b.from); });
  if (axes.size() == 1) axes.emplace_back();
  const int64_t planes = array.type.size() / (axes[0].size * axes[1].size);
  for (int64_t plane = 0; plane < planes; ++plane) {
    int64_t rest = plane, to_offset = 0, from_offset = 0;
    for (const Axis& axis : std::span(axes).subspan(2)) {
      to_offset += rest % axis.size * axis.to;
      from_offset += rest % axis.size * axis.from;
      rest /= axis.size;
    }
    copy_plane(to + to_offset, from + from_offset, axes[1], axes[0]);
  }
}

BufferPtr copy_from_host(const HostArray& array, Allocator& allocator) {
  auto storage = storage_in(allocator, array.type.bytes());
  if (storage->memory() == nullptr) {
    copy_dense(storage->data(), array);
  } else {
    const BufferPtr dense = array.is_dense() ? nullptr : copy_from_host(array, PoolAllocator::shared());
    storage->memory()->upload(storage->data(), dense ? dense->data() : static_cast<const std::byte*>(array.data),
                              array.type.bytes());
  }
  return std::make_shared<const Buffer>(Buffer{std::make_shared<const Type>(array.type), std::move(storage)});
}

BufferPtr borrow_from_host(const HostArray& array, std::function<void()> give_back) {
  return std::make_shared<const Buffer>(Buffer{std::make_shared<const Type>(array.type),
                                               std::make_shared<const Storage>(array.data, std::move(give_back))});
}

EventPtr copy_to_host(const BufferPtr& source, void* to, std::span<const int64_t> minor_to_major) {
  const Type& type = *source->type;
  HostArray transposed = {type};
  if (!minor_to_major.empty()) {
    const Dims major_to_minor(minor_to_major.rbegin(), minor_to_major.rend());
    transposed.type.dims = pick(type.dims, major_to_minor);
    transposed.byte_strides = pick(strides_of(type.dims), major_to_minor);
    for (int64_t& stride : transposed.byte_strides) stride *= byte_width(type.element);
  }
  return after(source->written, [source, to = static_cast<std::byte*>(to), transposed]() mutable {
    const int64_t bytes = transposed.type.bytes();
    if (transposed.is_dense()) return copy_bytes({to, nullptr}, {source->data(), source->storage->memory()}, bytes);
    transposed.data = source->storage->data_in(nullptr, bytes);
    copy_dense(to, transposed);
  });
}

BufferPtr duplicate(const BufferPtr& source, Allocator& allocator) {
  const int64_t bytes = source->type->bytes();
  auto storage = storage_in(allocator, bytes);
  EventPtr copied = after(source->written, [source, storage, bytes] {
    copy_bytes({storage->data(), storage->memory()}, {source->data(), source->storage->memory()}, bytes);
  });
  return std::make_shared<const Buffer>(Buffer{source->type, std::move(storage), std::move(copied)});
}

}  // namespace rabbet::runtime
