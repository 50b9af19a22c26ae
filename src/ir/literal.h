#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>

#include "ir/type.h"

namespace rabbet {

// An array's contents, dense and row-major. Copies share the bytes, so fill a literal before copying it.
class Literal {
 public:
  Literal() = default;
  // Zeroed and aligned to 64 bytes. Throws ResourceExhausted, with the size, if there is no room.
  explicit Literal(Type type);
  // A literal over existing bytes. `data` keeps them alive, or only borrows them if it has no owner.
  Literal(Type type, std::shared_ptr<std::byte> data);

  // A literal over existing bytes, which must outlive it.
  static Literal borrowing(Type type, void* data);
  // `value` converted to `element`.
  static Literal scalar(ElementType element, double value);
  static Literal scalar_bits(ElementType element, uint64_t bits);
  template <typename T>
  static Literal of(Type type, std::span<const T> elements) {
    Literal literal(std::move(type));
    if (!elements.empty()) std::memcpy(literal.data(), elements.data(), elements.size_bytes());
    return literal;
  }

  const Type& type() const { return type_; }
  const std::byte* data() const { return data_.get(); }
  std::byte* data() { return data_.get(); }
  std::string_view bytes() const { return {reinterpret_cast<const char*>(data()), static_cast<size_t>(type_.bytes())}; }

  // The encoding of an element. Part 1 is a complex number's imaginary part.
  uint64_t bits(int64_t index, int part = 0) const;
  void set_bits(int64_t index, uint64_t bits, int part = 0);
  // The value of a pred or an integer, extended by its sign if it has one.
  int64_t integer(int64_t index) const;
  // The value of any element, or of one part of it.
  double real(int64_t index, int part = 0) const;

  // The same bytes under another type of the same byte size.
  Literal viewed_as(Type type) const;
  // Whether the literal has elements, and they all have the same bits.
  bool is_splat() const;
  // The same type and bits.
  bool operator==(const Literal& other) const;

 private:
  Type type_;
  std::shared_ptr<std::byte> data_;
};

// The elements as HLO text has them: "{ {1, 2}, {3, 4} }". Floats read back to the same value.
std::string to_string(const Literal& literal);
std::string element_text(const Literal& literal, int64_t index);

}  // namespace rabbet
