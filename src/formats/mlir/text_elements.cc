// Parses the numbers of MLIR text, and the resource section that holds the data of `dense_resource` constants.

#include <algorithm>
#include <utility>

#include "formats/mlir/text_parser.h"

namespace rabbet::formats::mlir {
namespace {

// MLIR's integers are signless, so 255 and -1 are the same i8.
std::optional<uint64_t> integer_bits(std::string_view word, ElementType element) {
  if (element == ElementType::Pred && (word == "true" || word == "false")) return word == "true";
  const bool is_negative = word.starts_with('-');
  word.remove_prefix(is_negative ? 1 : 0);
  const bool is_hex = word.starts_with("0x");
  uint64_t size = 0;
  if (!hlo::parse_number(word.substr(is_hex ? 2 : 0), size, is_hex ? 16 : 10)) return std::nullopt;
  const uint64_t all_ones = UINT64_MAX >> (64 - bit_width(element));
  const uint64_t limit = !is_negative ? all_ones : is(element, kPred | kSigned) ? all_ones / 2 + 1 : 0;
  return size <= limit ? std::optional((is_negative ? -size : size) & all_ones) : std::nullopt;
}

uint64_t parse_bits(Lexer& lexer, ElementType element) {
  const std::string_view word = lexer.peek_word();
  std::optional<uint64_t> bits;
  if (!is(element, kFloat) || word.starts_with("0x")) {
    bits = integer_bits(word, element);
  } else if (double value = 0; hlo::parse_number(word, value)) {
    bits = encode_float(element, value);
  }
  if (!bits) throw lexer.unexpected(text("a value that {} can hold", element));
  lexer.accept(word);
  return *bits;
}

// Parses one sub-array, of the axes from `axis` on, into the elements that start at `next`.
void parse_rows(Lexer& lexer, Literal& literal, int64_t axis, int64_t& next) {
  const Dims& dims = literal.type().dims;
  if (axis == std::ssize(dims)) return parse_element(lexer, literal, next++);
  const auto expect = [&](std::string_view punctuation) {
    if (lexer.accept(punctuation)) return;
    throw lexer.unexpected(text("'{}', as axis {} of {} has size {}", punctuation, axis, literal.type(), dims[axis]));
  };
  expect("[");
  for (int64_t i = 0; i < dims[axis]; ++i) {
    if (i > 0) expect(",");
    parse_rows(lexer, literal, axis + 1, next);
  }
  expect("]");
}

Attribute parse_hex_string(Lexer& lexer, const Type& type) {
  const Location where = lexer.location();
  const std::string bytes = parse_hex_bytes(lexer);
  if (std::optional<Attribute> elements = dense_attribute(type, bytes)) return std::move(*elements);
  throw invalid(where, "a constant of type {} cannot have {} bytes", type, bytes.size());
}

}  // namespace

std::string parse_hex_bytes(Lexer& lexer) {
  const Location where = lexer.location();
  const std::string digits = lexer.string(hlo::Escapes::Mlir);
  bool is_hex = digits.starts_with("0x") && digits.size() % 2 == 0;
  const auto value_of = [&](char digit) {
    const int letter = (digit | 0x20) - 'a';
    const bool is_decimal = digit >= '0' && digit <= '9';
    is_hex &= is_decimal || (letter >= 0 && letter < 6);
    return is_decimal ? digit - '0' : letter + 10;
  };
  std::string bytes(is_hex ? digits.size() / 2 - 1 : 0, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<char>(value_of(digits[2 * i + 2]) * 16 + value_of(digits[2 * i + 3]));
  }
  if (!is_hex) throw invalid(where, "a string of elements must be \"0x\" and two hex digits for each byte");
  return bytes;
}

void parse_element(Lexer& lexer, Literal& literal, int64_t index) {
  const ElementType element = literal.type().element;
  if (!is(element, kComplex)) return literal.set_bits(index, parse_bits(lexer, element));
  for (int part : {0, 1}) {
    lexer.expect(part == 0 ? "(" : ",");
    literal.set_bits(index, parse_bits(lexer, real_type(element)), part);
  }
  lexer.expect(")");
}

Attribute parse_elements(Lexer& lexer, const Type& type) {
  if (lexer.sees("\"")) return parse_hex_string(lexer, type);
  if (lexer.sees(">") && type.size() == 0) return elements_attribute(Literal(type));
  if (!lexer.sees("[")) {
    Literal scalar({type.element, {}});
    parse_element(lexer, scalar, 0);
    return splat_attribute(type.dims, std::move(scalar));
  }
  if (std::cmp_greater(type.size(), lexer.remaining())) {
    throw invalid(lexer.location(), "the text is too short for the elements of {}", type);
  }
  Literal literal(type);
  int64_t next = 0;
  parse_rows(lexer, literal, 0, next);
  return elements_attribute(std::move(literal));
}

// A blob starts with its alignment, which is dropped. Other sections, and other dialects' resources, are skipped.
void AttributeParser::define_resources() {
  constexpr size_t kAlignmentBytes = 4;
  const auto parse_entries = [&](std::string_view open, std::string_view close, auto parse_value) {
    parse_loose_list(lexer, open, close, [&] {
      const std::string_view key = name();
      lexer.expect(":");
      parse_value(key);
    });
  };
  const auto parse_blob = [&](std::string_view key) {
    const Location where = lexer.location();
    const std::string_view blob = document.strings.emplace_back(parse_hex_bytes(lexer));
    if (blob.size() < kAlignmentBytes) throw invalid(where, "the resource {} must start with its alignment", key);
    document.resources[key] = blob.substr(kAlignmentBytes);
  };
  parse_entries("{-#", "#-}", [&](std::string_view section) {
    if (section != "dialect_resources") return skip(lexer);
    parse_entries("{", "}", [&](std::string_view dialect) {
      dialect == "builtin" ? parse_entries("{", "}", parse_blob) : skip(lexer);
    });
  });
}

}  // namespace rabbet::formats::mlir
