#include "formats/hlo/proto_arrays.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "formats/bytes.h"
#include "formats/hlo/item.h"
#include "formats/layout.h"

namespace rabbet::formats::hlo {
namespace {

// Field numbers.
constexpr int kElementType = 2, kDimensions = 3, kTupleShapes = 4, kLayout = 5, kIsDynamic = 6;  // ShapeProto
constexpr int kMinorToMajor = 1, kTiles = 6;                                                     // LayoutProto
constexpr int kShape = 1, kTupleLiterals = 10;                                                   // LiteralProto

constexpr int kTupleCode = 13;

struct Encoding {
  ElementType element;
  int code;   // The number in XLA's PrimitiveType.
  int field;  // The field of LiteralProto that holds such elements.
  bool is_varint = false;
};

using enum ElementType;
// clang-format off
constexpr Encoding kEncodings[] = {
    {Pred, 1, 2}, {Token, 17, 2},
    {S2, 26, 26}, {S4, 21, 21}, {S8, 2, 15}, {S16, 3, 17}, {S32, 4, 4, true}, {S64, 5, 5, true},
    {U2, 27, 27}, {U4, 22, 22}, {U8, 6, 3}, {U16, 7, 16}, {U32, 8, 6, true}, {U64, 9, 7, true},
    {F4E2M1FN, 32, 32}, {F6E2M3FN, 36, 36}, {F6E3M2FN, 35, 35},
    {F8E3M4, 29, 29}, {F8E4M3, 28, 28}, {F8E4M3FN, 20, 20}, {F8E4M3FNUZ, 25, 25}, {F8E4M3B11FNUZ, 23, 23},
    {F8E5M2, 19, 19}, {F8E5M2FNUZ, 24, 24}, {F8E8M0FNU, 33, 33},
    {F16, 10, 11}, {BF16, 16, 13}, {F32, 11, 8}, {F64, 12, 9}, {C64, 15, 12}, {C128, 18, 18},
};
// clang-format on
static_assert(std::size(kEncodings) == kElementTypeCount);

const Encoding& encoding_of(ElementType element) { return *std::ranges::find(kEncodings, element, &Encoding::element); }

Shape row_major(Type type) {
  Dims layout = all_axes(type.rank());
  std::ranges::reverse(layout);
  return {.array = std::move(type), .layout = std::move(layout)};
}

Shape decode_array_shape(const Message& message) {
  const int64_t code = message.integer(kElementType);
  const Encoding* encoding = std::ranges::find(kEncodings, code, &Encoding::code);
  if (encoding == std::end(kEncodings)) throw message.invalid("no support for the element type numbered {}", code);
  Shape shape = row_major({encoding->element, message.integers(kDimensions)});
  if (shape.array.rank() > kMaxRank) throw message.invalid("an array may have at most {} axes", kMaxRank);
  const Dims is_dynamic = message.integers(kIsDynamic);
  for (int64_t axis = 0; axis < std::min(shape.array.rank(), std::ssize(is_dynamic)); ++axis) {
    if (is_dynamic[axis] == 0) continue;
    if (shape.array.dims[axis] < 0) throw message.invalid("no support for dynamic sizes without bounds");
    shape.bounded_axes.push_back(axis);
  }
  if (!is_valid(shape.array)) throw message.invalid("no array can have the type {}", shape.array);

  const Message layout = message.message(kLayout);
  shape.is_tiled = layout.has(kTiles);
  Dims order = layout.integers(kMinorToMajor);
  if (order.empty()) return shape;
  if (!std::ranges::is_permutation(order, shape.layout)) {
    throw layout.invalid("the layout {{{}}} must name each axis of {} once", join(order), shape.array);
  }
  shape.layout = std::move(order);
  return shape;
}

void check_depth(const Message& message, int depth) {
  if (depth == kMaxTupleDepth) throw message.invalid("tuples may nest at most {} deep", kMaxTupleDepth);
}

Shape decode_shape_at(const Message& message, int depth) {
  if (message.integer(kElementType) != kTupleCode) return decode_array_shape(message);
  check_depth(message, depth);
  Shape tuple = {.is_tuple = true};
  for (const Message& member : message.messages(kTupleShapes))
    tuple.members.push_back(decode_shape_at(member, depth + 1));
  return tuple;
}

Literal decode_elements(const Message& message, const Type& type) {
  const Encoding& encoding = encoding_of(type.element);
  const auto check_count = [&](int64_t count, int64_t wanted) {
    if (count != wanted) throw message.invalid("the data of this literal does not fill a {} exactly", type);
  };
  if (!encoding.is_varint) {
    const std::string_view bytes = message.bytes(encoding.field);
    check_count(std::ssize(bytes), type.bytes());
    return Literal::of<char>(type, bytes);
  }
  const Dims values = message.integers(encoding.field);
  check_count(std::ssize(values), type.size());
  Literal array(type);
  for (int64_t i = 0; i < std::ssize(values); ++i) array.set_bits(i, values[i]);
  return array;
}

void decode_literal_at(const Message& message, int depth, std::vector<Literal>& arrays) {
  const Shape shape = decode_shape(message.message(kShape));
  if (!shape.bounded_axes.empty()) throw message.invalid("no support for literals of dynamic sizes");
  if (!shape.is_tuple) return arrays.push_back(to_row_major(decode_elements(message, shape.array), shape.layout));
  check_depth(message, depth);
  for (const Message& member : message.messages(kTupleLiterals)) decode_literal_at(member, depth + 1, arrays);
}

// Reads an array at `offset`, and advances past it. Elements of under 8 bits are packed, low bits first.
Literal take_packed(std::string_view file, size_t& offset, const Type& type) {
  const int bits = type.element == Pred ? 1 : bit_width(type.element);
  const int64_t per_byte = bits > 0 && bits < 8 ? 8 / bits : 1;
  const std::string_view bytes = bytes_at(file, offset, ceil_divide(type.bytes(), per_byte));
  offset += bytes.size();
  if (per_byte == 1) return Literal::of<char>(type, bytes);
  Literal array(type);
  for (int64_t i = 0, size = type.size(); i < size; ++i) {
    array.set_bits(i, (bytes[i / per_byte] >> (i % per_byte * bits)) & ((1 << bits) - 1));
  }
  return array;
}

Shape take_shape(const TupleTree& tree, std::span<const Literal>& arrays) {
  if (tree.is_leaf) return row_major(std::exchange(arrays, arrays.subspan(1)).front().type());
  Shape tuple = {.is_tuple = true};
  for (const TupleTree& child : tree.children) tuple.members.push_back(take_shape(child, arrays));
  return tuple;
}

}  // namespace

Shape decode_shape(const Message& shape) { return decode_shape_at(shape, 0); }

MessageWriter encode_shape(const Shape& shape) {
  MessageWriter out;
  out.integer(kElementType, shape.is_tuple ? kTupleCode : encoding_of(shape.array.element).code);
  for (const Shape& member : shape.members) out.message(kTupleShapes, encode_shape(member));
  if (shape.is_tuple || shape.array.element == Token) return out;
  out.integers(kDimensions, shape.array.dims).integers(kIsDynamic, Dims(shape.array.rank(), 0));
  out.message(kLayout, MessageWriter().integers(kMinorToMajor, shape.layout));
  return out;
}

bool lacks_elements(const Message& literal) {
  const Shape shape = decode_shape(literal.message(kShape));
  return !shape.is_tuple && shape.array.bytes() > 0 && !literal.has(encoding_of(shape.array.element).field);
}

void decode_literal(const Message& literal, std::vector<Literal>& arrays) { decode_literal_at(literal, 0, arrays); }

void decode_streamed_literal(std::string_view bytes, const char* origin, std::vector<Literal>& arrays) {
  const std::string_view file(origin, bytes.data() + bytes.size());
  size_t offset = bytes.data() - origin;
  const std::string_view encoded = bytes_at(file, offset + 8, number_at(file, offset, 8));
  offset += 8 + encoded.size();
  const Shape shape = decode_shape({encoded, origin});
  for (const Shape* leaf : arrays_of({&shape, 1})) {
    arrays.push_back(to_row_major(take_packed(file, offset, leaf->array), leaf->layout));
  }
}

MessageWriter encode_literal(const TupleTree& tree, std::span<const Literal>& arrays) {
  MessageWriter out;
  std::span<const Literal> ahead = arrays;
  out.message(kShape, encode_shape(take_shape(tree, ahead)));
  for (const TupleTree& child : tree.children) out.message(kTupleLiterals, encode_literal(child, arrays));
  if (!tree.is_leaf) return out;
  const Literal& array = std::exchange(arrays, ahead).front();
  const Encoding& encoding = encoding_of(array.type().element);
  if (encoding.is_varint) {
    Dims values(array.type().size());
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = array.integer(i);
    out.integers(encoding.field, values);
  } else if (const size_t bytes = array.type().bytes(); bytes > 0) {
    out.bytes(encoding.field, {reinterpret_cast<const char*>(array.data()), bytes});
  }
  return out;
}

}  // namespace rabbet::formats::hlo
