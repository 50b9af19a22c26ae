#pragma once

#include "formats/hlo/lexer.h"
#include "formats/hlo/syntax.h"
#include "formats/hlo/word_table.h"
#include "formats/hlo_text.h"

// Parses the shapes and literals of HLO text.

namespace rabbet::formats::hlo {

// Parses a list such as "{1, 2, 3}".
Dims parse_integers(Lexer& lexer);

bool sees_shape(const Lexer& lexer);
Shape parse_shape(Lexer& lexer);

// A cache of parsed shapes, keyed by their text. A dump repeats the same few shapes on line after line.
class KnownShapes {
 public:
  ShapePtr parse(Lexer& lexer);

 private:
  WordTable<ShapePtr> by_spelling_;
};

// Appends a literal for each array of `shape`.
void parse_literals(Lexer& lexer, const Shape& shape, const ConstantMaker& make_up, std::vector<Literal>& literals);
// Parses one number, or a pair if the type is complex. As in MLIR, a float may be written as its bits in hex.
void parse_element(Lexer& lexer, Literal& literal, int64_t index);

}  // namespace rabbet::formats::hlo
