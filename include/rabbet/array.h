#pragma once

#include <complex>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "rabbet/error.h"

namespace rabbet::inline v1 {

// The axes as they lie in memory, from minor to major: {0, 1} is a column-major matrix. Empty means row-major.
using Layout = std::vector<int64_t>;

struct Shape {
  std::string element;  // As HLO spells it: "pred", "s32", "f32", "bf16", "c64". Sub-byte types take a byte each.
  std::vector<int64_t> dims = {};
  Layout layout = {};

  // Throws InvalidArgument if the shape is not valid.
  size_t bytes() const;

  bool operator==(const Shape& other) const {
    if (element != other.element || dims != other.dims) return false;
    return layout == other.layout || (is_row_major() && other.is_row_major());
  }

  bool is_row_major() const {
    for (size_t i = 0; i < layout.size(); ++i) {
      if (layout[i] != static_cast<int64_t>(layout.size() - 1 - i)) return false;
    }
    return true;
  }
};

// "f32[2,3]", or "f32[2,3]{0,1}".
inline std::string to_string(const Shape& shape) {
  const auto list = [](const std::vector<int64_t>& numbers) {
    std::string joined;
    for (const int64_t number : numbers) joined.append(joined.empty() ? "" : ",").append(std::to_string(number));
    return joined;
  };
  return shape.element + '[' + list(shape.dims) + ']' + (shape.is_row_major() ? "" : '{' + list(shape.layout) + '}');
}

// An allocator must be thread-safe, and must outlive the memory that it has allocated.
class Allocator {
 public:
  virtual ~Allocator() = default;
  // Returns memory aligned to 64 bytes. On failure, it returns null or throws.
  virtual void* allocate(size_t bytes) = 0;
  virtual void deallocate(void* memory, size_t bytes) noexcept = 0;
  // Whether its memory is the GPU's. It then serves only the CUDA back end, for autotuning and for workspaces.
  virtual bool is_remote() const { return false; }
};

namespace detail {

template <typename T>
std::string element_of() {
  const std::string bits = std::to_string(8 * sizeof(T));
  if constexpr (std::is_same_v<T, bool>) {
    return "pred";
  } else if constexpr (std::is_arithmetic_v<T>) {
    return (std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 's' : 'u') + bits;
  } else {
    static_assert(std::is_same_v<T, std::complex<typename T::value_type>>);
    return 'c' + bits;
  }
}

inline RabbetShape view_of(const Shape& shape) {
  return {shape.element.c_str(), view_of(shape.dims), view_of(shape.layout)};
}

inline Shape copy_of(const RabbetShape& shape) { return {shape.element, copy_of(shape.dims), copy_of(shape.layout)}; }

inline RabbetAllocator view_of(Allocator* allocator) {
  if (allocator == nullptr) return {};
  const auto allocate = [](void* self, size_t bytes) -> void* {
    try {
      return static_cast<Allocator*>(self)->allocate(bytes);
    } catch (...) {
      return nullptr;
    }
  };
  return {allocator, allocate,
          [](void* self, void* memory, size_t bytes) { static_cast<Allocator*>(self)->deallocate(memory, bytes); },
          allocator->is_remote()};
}

}  // namespace detail

inline size_t Shape::bytes() const {
  const RabbetShape shape = detail::view_of(*this);
  size_t count = 0;
  detail::check(rabbet_shape_bytes(&shape, &count));
  return count;
}

// A shape, and its elements in the host's memory. Copies share the elements.
class Array {
 public:
  // Uninitialised, in memory from `allocator` or else Rabbet's own.
  explicit Array(Shape shape, Allocator* allocator = nullptr) : shape_(std::move(shape)), bytes_(shape_.bytes()) {
    const RabbetAllocator source =
        detail::view_of(allocator != nullptr && allocator->is_remote() ? nullptr : allocator);
    detail::check(rabbet_allocate(&source, bytes_, &data_));
    owner_.reset(data_, [source, bytes = bytes_](void* data) { rabbet_deallocate(&source, data, bytes); });
  }

  // Wraps the caller's memory, which must be aligned to its elements and must outlive the array.
  static Array view(Shape shape, void* data) { return {std::move(shape), data, nullptr}; }

  // A copy of `values`, which are in the order of `layout`.
  template <typename T>
  static Array of(std::vector<int64_t> dims, const std::vector<T>& values, Layout layout = {}) {
    Array array({detail::element_of<T>(), std::move(dims), std::move(layout)});
    if (values.size() * sizeof(T) != array.bytes_) {
      throw Error(ErrorCode::InvalidArgument,
                  std::to_string(values.size()) + " values do not fill " + to_string(array.shape_));
    }
    T* next = static_cast<T*>(array.data_);
    for (const T value : values) *next++ = value;
    return array;
  }

  const Shape& shape() const { return shape_; }
  void* data() const { return data_; }

  // Throws InvalidArgument unless the elements are of type T.
  template <typename T>
  std::span<T> values() const {
    if (const std::string wanted = detail::element_of<std::remove_const_t<T>>(); wanted != shape_.element) {
      throw Error(ErrorCode::InvalidArgument, "the elements of " + to_string(shape_) + " are not " + wanted);
    }
    return {static_cast<T*>(data_), bytes_ / sizeof(T)};
  }

 private:
  Array(Shape shape, void* data, std::nullptr_t /*owner*/)
      : shape_(std::move(shape)), bytes_(shape_.bytes()), data_(data) {}

  Shape shape_;
  size_t bytes_;
  void* data_ = nullptr;
  std::shared_ptr<void> owner_;
};

}  // namespace rabbet::inline v1
