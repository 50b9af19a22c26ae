#pragma once

#include "formats/hlo/message.h"
#include "formats/hlo/syntax.h"
#include "ir/module.h"

// ShapeProto and LiteralProto.

namespace rabbet::formats::hlo {

Shape decode_shape(const Message& shape);
MessageWriter encode_shape(const Shape& shape);

// XLA leaves only the shape of a constant in the protos that it stores with an executable.
bool lacks_elements(const Message& literal);
// Appends the literal's arrays, in row-major order.
void decode_literal(const Message& literal, std::vector<Literal>& arrays);
// The same for the encoding that XLA streams: the length of a ShapeProto, that, and then bare elements.
void decode_streamed_literal(std::string_view bytes, const char* origin, std::vector<Literal>& arrays);
// Takes a literal in the form of `tree` from the front of `arrays`.
MessageWriter encode_literal(const TupleTree& tree, std::span<const Literal>& arrays);

}  // namespace rabbet::formats::hlo
