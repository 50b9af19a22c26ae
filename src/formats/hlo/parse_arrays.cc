#include "formats/hlo/parse_arrays.h"

#include <algorithm>
#include <cmath>

#include "formats/layout.h"

namespace rabbet::formats::hlo {
namespace {

// Tells a layout from the body of a computation, which can also follow a shape and also starts with a brace.
bool sees_layout(Lexer lexer) {
  return lexer.accept("{") && (lexer.sees_digit() || lexer.sees(":") || lexer.sees("}"));
}

void parse_layout(Lexer& lexer, Shape& shape) {
  const Lexer start = lexer;
  Dims layout;
  lexer.expect("{");
  if (lexer.sees_digit()) {
    do {
      layout.push_back(lexer.integer());
    } while (lexer.accept(","));
  }
  // After the colon come tiles, element sizes and memory spaces. Only the presence of tiles matters.
  if (lexer.accept(":") && !lexer.sees("}")) shape.is_tiled = lexer.raw_value().find("T(") != std::string_view::npos;
  lexer.expect("}");
  if (layout.empty()) return;
  if (!std::ranges::is_permutation(layout, shape.layout)) {
    throw invalid(start.location(), "the layout {{{}}} must name each axis of {} once", join(layout), shape.array);
  }
  shape.layout = std::move(layout);
}

Shape parse_array_shape(Lexer& lexer) {
  const Lexer start = lexer;
  const std::optional<ElementType> element = element_type_named(lexer.word("a shape"));
  if (!element) throw start.unexpected("an element type");
  Shape shape = {.array = {*element, {}}};
  Type& type = shape.array;
  lexer.list("[", "]", [&] {
    if (lexer.accept("<=")) shape.bounded_axes.push_back(type.rank());
    shape.is_unbounded |= lexer.sees("?");
    type.dims.push_back(lexer.accept("?") ? 0 : lexer.integer());
  });
  if (type.rank() > kMaxRank) throw invalid(start.location(), "an array may have at most {} axes", kMaxRank);
  if (!is_valid(type)) throw invalid(start.location(), "no array can have the type {}", type);
  shape.layout = all_axes(type.rank());
  std::ranges::reverse(shape.layout);
  if (sees_layout(lexer)) parse_layout(lexer, shape);
  return shape;
}

Shape parse_shape_at(Lexer& lexer, int depth) {
  // A mutable buffer, "b(f32[2])", is read as its array. Only custom calls can tell the two apart, and their aliases
  // already say what they update.
  if (lexer.accept("b(")) {
    Shape buffer = parse_array_shape(lexer);
    lexer.expect(")");
    return buffer;
  }
  if (!lexer.sees("(")) return parse_array_shape(lexer);
  if (depth == kMaxTupleDepth) throw invalid(lexer.location(), "tuples may nest at most {} deep", kMaxTupleDepth);
  Shape tuple = {.is_tuple = true};
  lexer.list("(", ")", [&] { tuple.members.push_back(parse_shape_at(lexer, depth + 1)); });
  return tuple;
}

std::optional<uint64_t> integer_bits(std::string_view word, ElementType element) {
  if (element == ElementType::Pred && (word == "true" || word == "false")) return word == "true";
  const int unused = element == ElementType::Pred ? 63 : 64 - bit_width(element);
  if (int64_t value = 0; is(element, kSigned)) {
    return parse_number(word, value) && value << unused >> unused == value ? std::optional<uint64_t>(value)
                                                                           : std::nullopt;
  }
  uint64_t value = 0;
  return parse_number(word, value) && value << unused >> unused == value ? std::optional(value) : std::nullopt;
}

std::optional<uint64_t> hex_bits(std::string_view word, int width) {
  uint64_t bits = 0;
  const bool fits = word.starts_with("0x") && parse_number(word.substr(2), bits, 16) && bits >> (width - 1) <= 1;
  return fits ? std::optional(bits) : std::nullopt;
}

std::optional<uint64_t> float_bits(std::string_view word, ElementType element) {
  double value = 0;
  if (!parse_number(word, value)) return hex_bits(word, bit_width(element));
  const uint64_t bits = encode_float(element, value);
  const bool overflows = std::isfinite(value) && !std::isfinite(decode_float(element, bits));
  return overflows ? std::nullopt : std::optional(bits);
}

// Parses the payload in "nan(0x123)", from after the parenthesis, and makes it the mantissa of `nan`.
uint64_t with_payload(Lexer& lexer, ElementType element, uint64_t nan) {
  const FloatFormat& format = info(element).format;
  const std::optional<uint64_t> payload =
      format.specials == Specials::Ieee ? hex_bits(lexer.peek_word(), format.mantissa_bits) : std::nullopt;
  if (payload.value_or(0) == 0) throw lexer.unexpected(text("a payload that a NaN of {} can have", element));
  lexer.word("");
  lexer.expect(")");
  return nan >> format.mantissa_bits << format.mantissa_bits | *payload;
}

uint64_t parse_bits(Lexer& lexer, ElementType element) {
  const std::string_view word = lexer.peek_word();
  const std::optional<uint64_t> bits = is(element, kFloat) ? float_bits(word, element) : integer_bits(word, element);
  if (!bits) throw lexer.unexpected(text("a value that {} can hold", element));
  lexer.accept(word);
  return word.ends_with("nan") && lexer.accept("(") ? with_payload(lexer, element, *bits) : *bits;
}

// Parses one sub-array, of the axes from `axis` on, into the elements that start at `next`.
void parse_rows(Lexer& lexer, Literal& literal, int64_t axis, int64_t& next) {
  const Type& type = literal.type();
  if (axis == type.rank()) return parse_element(lexer, literal, next++);
  const Lexer start = lexer;
  const auto miscounted = [&](std::string_view count) {
    return invalid(start.location(), "axis {} of {} has {} elements, got {}", axis, type, type.dims[axis], count);
  };
  if (!lexer.sees("{")) throw lexer.unexpected(text("'{{' for axis {} of a constant {}", axis, type));
  int64_t count = 0;
  lexer.list("{", "}", [&] {
    if (count++ == type.dims[axis]) throw miscounted("more");
    parse_rows(lexer, literal, axis + 1, next);
  });
  if (count < type.dims[axis]) throw miscounted(std::to_string(count));
}

}  // namespace

Dims parse_integers(Lexer& lexer) {
  Dims integers;
  lexer.list("{", "}", [&] { integers.push_back(lexer.integer()); });
  return integers;
}

bool sees_shape(const Lexer& lexer) {
  if (lexer.sees("(") || lexer.sees("b(")) return true;
  Lexer ahead = lexer;
  const std::string_view word = ahead.peek_word();
  return !word.empty() && ahead.accept(word) && ahead.sees("[");
}

Shape parse_shape(Lexer& lexer) { return parse_shape_at(lexer, 0); }

ShapePtr KnownShapes::parse(Lexer& lexer) {
  constexpr size_t kLongest = 64;
  std::string_view spelling = lexer.peek_phrase(kLongest);
  if (spelling.ends_with(',')) spelling.remove_suffix(1);
  Lexer after = lexer;
  after.accept(spelling);
  // If a brace follows after a space, it may start a layout that `spelling` lacks, so the cache is not used.
  const bool may_be_whole = !after.sees("{");
  if (const ShapePtr* known = may_be_whole ? by_spelling_.find(spelling) : nullptr) {
    lexer = after;
    return *known;
  }
  ShapePtr shape = std::make_shared<const Shape>(parse_shape(lexer));
  if (may_be_whole && lexer.remaining() == after.remaining()) by_spelling_.add(spelling, shape);
  return shape;
}

void parse_element(Lexer& lexer, Literal& literal, int64_t index) {
  const ElementType element = literal.type().element;
  const bool is_pair = is(element, kComplex) && lexer.accept("(");
  literal.set_bits(index, parse_bits(lexer, real_type(element)));
  if (!is_pair) return;
  lexer.expect(",");
  literal.set_bits(index, parse_bits(lexer, real_type(element)), 1);
  lexer.expect(")");
}

void parse_literals(Lexer& lexer, const Shape& shape, const ConstantMaker& make_up, std::vector<Literal>& literals) {
  if (shape.is_tuple) {
    lexer.expect("(");
    for (const Shape& member : shape.members) {
      if (&member != shape.members.data()) lexer.expect(",");
      parse_literals(lexer, member, make_up, literals);
    }
    return lexer.expect(")");
  }
  const Type& type = shape.array;
  if (type.element == ElementType::Token) throw invalid(lexer.location(), "a token has no value; use after-all()");
  if (make_up && lexer.accept("{...}")) return literals.push_back(make_up(type));
  if (lexer.sees("{...}")) {
    throw invalid(lexer.location(),
                  "the elements of this {} were left out; dump it again with "
                  "XLA_FLAGS=--xla_dump_large_constants, or run it with --use_fake_data",
                  type);
  }
  if (std::cmp_greater(type.size(), lexer.remaining())) {
    throw invalid(lexer.location(), "the text is too short for the elements of {}", type);
  }
  int64_t next = 0;
  parse_rows(lexer, literals.emplace_back(type), 0, next);
}

}  // namespace rabbet::formats::hlo
