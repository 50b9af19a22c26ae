#include "ir/literal.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "base/error.h"

namespace rabbet {
namespace {

constexpr size_t kAlignment = 64;

uint64_t low_bits(uint64_t bits, int count) { return count >= 64 ? bits : bits & ((uint64_t{1} << count) - 1); }

// calloc leaves large blocks to the kernel's zero pages, so a literal that is filled next is written only once.
std::shared_ptr<std::byte> allocate_zeroed(const Type& type) {
  if (!is_valid(type)) throw invalid({}, "no array can have the type {}", type);
  const auto bytes = static_cast<size_t>(type.bytes());
  size_t room = bytes + kAlignment;
  void* const block = std::calloc(room, 1);
  if (block == nullptr) {
    throw Error(ErrorCode::ResourceExhausted, text("out of memory: cannot allocate {} bytes for {}", bytes, type));
  }
  void* aligned = block;
  std::align(kAlignment, bytes, aligned, room);
  return {static_cast<std::byte*>(aligned), [block](std::byte*) { std::free(block); }};
}

// Converts to an integer, rounding towards zero. A NaN gives zero, and a value out of range gives the nearest limit.
uint64_t saturate(ElementType element, double value) {
  if (std::isnan(value)) return 0;
  const bool is_signed = is(element, kSigned);
  const int digits = bit_width(element) - (is_signed ? 1 : 0);
  const double limit = std::ldexp(1.0, digits);
  if (value >= limit) return low_bits(~uint64_t{0}, digits);
  if (value >= 0) return static_cast<uint64_t>(value);
  return is_signed ? static_cast<uint64_t>(static_cast<int64_t>(std::max(value, -limit))) : 0;
}

template <typename T>
std::string digits_of(T number) {
  char buffer[32];
  return {buffer, std::to_chars(buffer, buffer + sizeof buffer, number).ptr};
}

std::string nan_text(ElementType element, uint64_t bits, bool negative) {
  const FloatFormat& format = info(element).format;
  if (format.specials == Specials::NanNegativeZero) return "nan";
  const std::string name = negative ? "-nan" : "nan";
  if (format.specials != Specials::Ieee) return name;
  const uint64_t payload = low_bits(bits, format.mantissa_bits);
  return payload == uint64_t{1} << (format.mantissa_bits - 1) ? name : text("{}({:#x})", name, payload);
}

std::string float_text(ElementType element, uint64_t bits) {
  const double value = decode_float(element, bits);
  if (std::isnan(value)) return nan_text(element, bits, std::signbit(value));
  if (element != ElementType::F64) {
    // Readers go through a double, and rounding twice can spoil a float's shortest digits.
    std::string digits = digits_of(static_cast<float>(value));
    double read = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), read);
    if (encode_float(element, read) == bits && std::fabs(value) < 1e15) return digits;
  }
  // Spelt out in full, a large value would read as an integer that overflows.
  return std::fabs(value) < 1e15 ? digits_of(value) : text("{}", value);
}

}  // namespace

Literal::Literal(Type type) : type_(std::move(type)), data_(allocate_zeroed(type_)) {}

Literal::Literal(Type type, std::shared_ptr<std::byte> data) : type_(std::move(type)), data_(std::move(data)) {}

Literal Literal::borrowing(Type type, void* data) {
  return {std::move(type), {std::shared_ptr<void>(), static_cast<std::byte*>(data)}};
}

Literal Literal::scalar(ElementType element, double value) {
  if (is(element, kFloat | kComplex)) return scalar_bits(element, encode_float(element, value));
  return scalar_bits(element, is(element, kInteger) ? saturate(element, value) : uint64_t{value != 0});
}

Literal Literal::scalar_bits(ElementType element, uint64_t bits) {
  Literal literal(Type{element, {}});
  literal.set_bits(0, bits);
  return literal;
}

uint64_t Literal::bits(int64_t index, int part) const {
  const ElementType real = real_type(type_.element);
  const int64_t width = byte_width(real);
  uint64_t bits = 0;
  std::memcpy(&bits, data() + index * byte_width(type_.element) + part * width, width);
  return low_bits(bits, bit_width(real));
}

void Literal::set_bits(int64_t index, uint64_t bits, int part) {
  const ElementType real = real_type(type_.element);
  const int64_t width = byte_width(real);
  bits = low_bits(bits, bit_width(real));
  std::memcpy(data() + index * byte_width(type_.element) + part * width, &bits, width);
}

int64_t Literal::integer(int64_t index) const {
  const int unused = is(type_.element, kSigned) ? 64 - bit_width(type_.element) : 0;
  return static_cast<int64_t>(bits(index) << unused) >> unused;
}

double Literal::real(int64_t index, int part) const {
  if (part != 0 && !is(type_.element, kComplex)) return 0;
  if (is(type_.element, kFloat | kComplex)) return decode_float(type_.element, bits(index, part));
  return is(type_.element, kSigned) ? static_cast<double>(integer(index)) : static_cast<double>(bits(index));
}

Literal Literal::viewed_as(Type type) const {
  if (type.bytes() != type_.bytes()) throw bug("a literal of {} is viewed as {}", type_, type);
  return {std::move(type), data_};
}

bool Literal::is_splat() const {
  const int64_t size = type_.size();
  if (size <= 1) return size == 1;
  if (bit_width(type_.element) < 8) {
    for (int64_t i = 1; i < size; ++i) {
      if (bits(i) != bits(0)) return false;
    }
    return true;
  }
  const int64_t width = byte_width(type_.element);
  return std::memcmp(data(), data() + width, (size - 1) * width) == 0;
}

bool Literal::operator==(const Literal& other) const {
  if (type_ != other.type_) return false;
  if (data() == other.data() || type_.bytes() == 0) return true;
  if (data() == nullptr || other.data() == nullptr) return false;
  if (bit_width(type_.element) >= 8) return std::memcmp(data(), other.data(), type_.bytes()) == 0;
  for (int64_t i = 0, size = type_.size(); i < size; ++i) {
    if (bits(i) != other.bits(i)) return false;
  }
  return true;
}

std::string element_text(const Literal& literal, int64_t index) {
  const ElementType element = literal.type().element;
  switch (info(element).family) {
    case kPred: return literal.bits(index) != 0 ? "true" : "false";
    case kSigned: return digits_of(literal.integer(index));
    case kUnsigned: return digits_of(literal.bits(index));
    case kFloat: return float_text(element, literal.bits(index));
    case kComplex:
      return text("({}, {})", float_text(real_type(element), literal.bits(index, 0)),
                  float_text(real_type(element), literal.bits(index, 1)));
    default: return "token";
  }
}

std::string to_string(const Literal& literal) {
  // An empty array is written as far as its first empty axis, whose rows are "{}".
  const Dims& dims = literal.type().dims;
  const Dims outer(dims.begin(), std::find(dims.begin(), dims.end(), 0));
  const bool empty = outer.size() < dims.size();
  const auto is_innermost = [&](size_t axis) { return axis + 1 == dims.size(); };

  std::string out;
  Dims index(outer.size(), 0);
  size_t open = 0;
  for (int64_t next = 0;; ++next) {
    for (; open < outer.size(); ++open) out += is_innermost(open) ? "{" : "{ ";
    out += empty ? "{}" : element_text(literal, next);
    for (; open > 0 && index[open - 1] + 1 == outer[open - 1]; --open) out += is_innermost(open - 1) ? "}" : " }";
    if (!advance(index, outer)) return out;
    out += ", ";
  }
}

}  // namespace rabbet
