#include "formats/hlo/ffi_config.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "formats/hlo/lexer.h"
#include "formats/hlo/parse_arrays.h"

namespace rabbet::formats::hlo {
namespace {

std::string mlir_name(ElementType element) {
  if (is(element, kPred | kInteger)) return text("{}i{}", is(element, kUnsigned) ? "u" : "", bit_width(element));
  if (is(element, kComplex)) return text("complex<{}>", real_type(element));
  // MLIR writes f8e4m3fn as f8E4M3FN.
  std::string name = to_string(element);
  if (bit_width(element) <= 8) std::transform(name.begin() + 1, name.end(), name.begin() + 1, toupper);
  return name;
}

std::string number_text(const Literal& literal, int64_t index, int part) {
  const ElementType element = real_type(literal.type().element);
  if (element == ElementType::Pred) return literal.bits(index) != 0 ? "true" : "false";
  if (is(element, kSigned)) return std::to_string(literal.integer(index));
  if (is(element, kUnsigned)) return std::to_string(literal.bits(index));
  const double value = literal.real(index, part);
  return std::isfinite(value) ? text("{:#}", value) : text("0x{:X}", literal.bits(index, part));
}

std::string literal_text(const Literal& literal) {
  const Type& type = literal.type();
  const std::string name = mlir_name(type.element);
  std::vector<std::string> elements;
  for (int64_t i = 0; i < type.size(); ++i) {
    const std::string real = number_text(literal, i, 0);
    elements.push_back(is(type.element, kComplex) ? text("({},{})", real, number_text(literal, i, 1)) : real);
  }
  if (type.rank() > 0) return text("dense<[{}]> : tensor<{}x{}>", join(elements, ", "), type.size(), name);
  return type.element == ElementType::Pred ? elements[0] : text("{} : {}", elements[0], name);
}

std::string key_text(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const bool is_bare = !name.empty() && std::ranges::all_of(name, is_plain) && name[0] > '9';
  return is_bare ? name : quote(name, Escapes::Mlir);
}

ElementType element_named(std::string name, Lexer& lexer) {
  if (name == "complex") {
    lexer.expect("<");
    name += text("<{}>", lexer.word("a type"));
    lexer.expect(">");
  }
  if (name.starts_with("si")) name.erase(0, 1);
  for (int i = 0; i < static_cast<int>(ElementType::Token); ++i) {
    if (mlir_name(static_cast<ElementType>(i)) == name) return static_cast<ElementType>(i);
  }
  throw invalid({}, "'{}' is not a type of number", name);
}

ElementType parse_element_type(Lexer& lexer) { return element_named(std::string(lexer.word("a type")), lexer); }

// Skips a number, and returns a lexer that points at it. MLIR writes the type last, so the number is parsed later.
Lexer skip_number(Lexer& lexer) {
  const Lexer start = lexer;
  const auto skip = [&] { lexer.word("a number"); };
  lexer.sees("(") ? lexer.list("(", ")", skip) : skip();
  return start;
}

Literal literal_of(const Type& type, const std::vector<Lexer>& numbers) {
  constexpr int64_t kLongestSplat = 1 << 20;
  const bool is_splat = numbers.size() == 1 && type.size() <= kLongestSplat;
  if (!is_splat && std::ssize(numbers) != type.size()) throw invalid({}, "{} has {} elements", type, numbers.size());
  Literal literal(type);
  for (int64_t i = 0; i < type.size(); ++i) {
    Lexer lexer = numbers[is_splat ? 0 : i];
    parse_element(lexer, literal, i);
  }
  return literal;
}

Literal parse_scalar(Lexer& lexer) {
  const std::string_view word = lexer.peek_word();
  const Lexer number = skip_number(lexer);
  if (lexer.accept(":")) return literal_of({parse_element_type(lexer), {}}, {number});
  if (word == "true" || word == "false") return literal_of({ElementType::Pred, {}}, {number});
  return literal_of({word.find('.') < word.size() ? ElementType::F64 : ElementType::S64, {}}, {number});
}

// Parses what follows `array`, such as "<i64: 1, 2>".
Literal parse_array(Lexer& lexer) {
  lexer.expect("<");
  const ElementType element = parse_element_type(lexer);
  std::vector<Lexer> numbers;
  if (!lexer.accept(">")) lexer.list(":", ">", [&] { numbers.push_back(skip_number(lexer)); });
  return literal_of({element, {std::ssize(numbers)}}, numbers);
}

// Parses what follows `dense`, such as "<[1, 2]> : tensor<2xi64>".
Literal parse_dense(Lexer& lexer) {
  std::vector<Lexer> numbers;
  const auto add_number = [&] { numbers.push_back(skip_number(lexer)); };
  lexer.list("<", ">", [&] { lexer.sees("[") ? lexer.list("[", "]", add_number) : add_number(); });
  for (const std::string_view token : {":", "tensor", "<"}) lexer.expect(token);
  Type type;
  std::string_view name = lexer.word("a type");
  if (int64_t size = 0; parse_number(name.substr(0, name.find('x')), size) && size >= 0) {
    type.dims = {size};
    name.remove_prefix(name.find('x') + 1);
  }
  type.element = element_named(std::string(name), lexer);
  lexer.expect(">");
  return literal_of(type, numbers);
}

Config parse_dictionary(Lexer& lexer, int depth) {
  if (depth > kMaxTupleDepth) throw invalid({}, "dictionaries may nest at most {} deep", kMaxTupleDepth);
  Config config;
  lexer.list("{", "}", [&] {
    ConfigEntry& entry = config.emplace_back();
    entry.name = lexer.sees("\"") ? lexer.string(Escapes::Mlir) : std::string(lexer.word("a name"));
    lexer.expect("=");
    if (lexer.sees("{")) {
      entry.value = parse_dictionary(lexer, depth + 1);
    } else if (lexer.sees("\"")) {
      entry.value = lexer.string(Escapes::Mlir);
    } else if (lexer.accept_word("array")) {
      entry.value = parse_array(lexer);
    } else {
      entry.value = lexer.accept_word("dense") ? parse_dense(lexer) : parse_scalar(lexer);
    }
  });
  std::ranges::sort(config, {}, &ConfigEntry::name);
  return config;
}

}  // namespace

Config parse_ffi_config(std::string_view source, const Location& where) {
  try {
    Lexer lexer(source, "");
    Config config = lexer.at_end() ? Config{} : parse_dictionary(lexer, 0);
    if (!lexer.at_end()) throw lexer.unexpected("nothing after the dictionary");
    return config;
  } catch (const Error& error) {
    throw Error(error.code(), "custom-call: in backend_config: " + error.message(), where);
  }
}

std::string print_ffi_config(const Config& config) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : config) {
    std::string entry = key_text(name) + " = ";
    if (const auto* literal = std::get_if<Literal>(&value)) entry += literal_text(*literal);
    if (const auto* string = std::get_if<std::string>(&value)) entry += quote(*string, Escapes::Mlir);
    if (const auto* members = std::get_if<Config>(&value)) entry += print_ffi_config(*members);
    entries.push_back(std::move(entry));
  }
  return "{" + join(entries, ", ") + "}";
}

}  // namespace rabbet::formats::hlo
