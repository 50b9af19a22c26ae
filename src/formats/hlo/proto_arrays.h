#pragma once

#include "formats/hlo/message.h"
#include "formats/hlo/syntax.h"
#include "ir/module.h"

// Decodes and encodes XLA's ShapeProto and LiteralProto.

namespace rabbet::formats::hlo {

Shape decode_shape(const Message& shape);
MessageWriter encode_shape(const Shape& shape);

// Whether a literal has a shape but no data. XLA elides constants so in the protos that it stores with an executable.
bool lacks_elements(const Message& literal);
// Appends the literal's arrays, in row-major order.
void decode_literal(const Message& literal, std::vector<Literal>& arrays);
// The same for XLA's streamed encoding: the length of a ShapeProto, the ShapeProto, and then the raw elements.
void decode_streamed_literal(std::string_view bytes, const char* origin, std::vector<Literal>& arrays);
// Encodes a literal with the structure of `tree`, consuming its leaves from the front of `arrays`.
MessageWriter encode_literal(const TupleTree& tree, std::span<const Literal>& arrays);

}  // namespace rabbet::formats::hlo
