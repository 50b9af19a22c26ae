#pragma once

#include "formats/hlo/lexer.h"
#include "formats/hlo/syntax.h"
#include "formats/hlo/word_table.h"
#include "formats/hlo_text.h"

// The text of shapes and of their contents.

namespace rabbet::formats::hlo {

// "{1, 2, 3}".
Dims parse_integers(Lexer& lexer);

bool sees_shape(const Lexer& lexer);
Shape parse_shape(Lexer& lexer);

// A dump repeats a few shapes on every line. This parses each spelling once, and shares the result.
class KnownShapes {
 public:
  ShapePtr parse(Lexer& lexer);

 private:
  WordTable<ShapePtr> by_spelling_;
};

// Appends a literal for each array of `shape`.
void parse_literals(Lexer& lexer, const Shape& shape, const ConstantMaker& make_up, std::vector<Literal>& literals);
// One number, or a pair if it is complex. A float may also be its encoding in hex, as MLIR has it.
void parse_element(Lexer& lexer, Literal& literal, int64_t index);

}  // namespace rabbet::formats::hlo
