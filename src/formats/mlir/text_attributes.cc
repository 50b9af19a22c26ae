// Parses the types, attributes and locations of MLIR text.

#include <algorithm>
#include <cctype>
#include <utility>

#include "formats/layout.h"
#include "formats/mlir/shardy.h"

namespace rabbet::formats::mlir {
namespace {

constexpr int kMaxDepth = 64;
// Aliases of aliases can expand exponentially, so all expansions together are limited to this multiple of the text's
// length.
constexpr size_t kMaxExpansion = 256;

// The attributes of StableHLO and CHLO that are structures of named fields, which are parsed as dictionaries.
constexpr std::string_view kStructures[] = {"stablehlo.axis_ref",      "stablehlo.mesh",
                                            "stablehlo.mesh_axis",     "stablehlo.replica_group_mesh_axes",
                                            "chlo.ragged_dot",         "stablehlo.dot",
                                            "stablehlo.dot_algorithm", "stablehlo.gather",
                                            "stablehlo.scatter",       "stablehlo.output_operand_alias",
                                            "stablehlo.channel_handle"};

// For one array of a convolution: the letters of its two non-spatial axes, and the attributes that its labels set.
struct ConvolutionArray {
  std::string_view letters[2], names[2], spatial;
};
constexpr ConvolutionArray kConvolutionArrays[] = {
    {{"b", "f"}, {"input_batch_dimension", "input_feature_dimension"}, "input_spatial_dimensions"},
    {{"i", "o"}, {"kernel_input_feature_dimension", "kernel_output_feature_dimension"}, "kernel_spatial_dimensions"},
    {{"b", "f"}, {"output_batch_dimension", "output_feature_dimension"}, "output_spatial_dimensions"},
};

std::optional<ElementType> element_named(std::string_view word) {
  if (word == "i1") return ElementType::Pred;
  if (word == "index") return ElementType::S64;
  std::string name(word);
  if (word.starts_with("si") || word.starts_with("ui")) {
    name.erase(1, 1);
  } else if (word.starts_with('i')) {
    name[0] = 's';
  } else if (!word.starts_with('f') && word != "bf16") {
    return std::nullopt;
  }
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return element_type_named(name);
}

// Parses "<4, ?>" or "<bounds = [4, ?]>".
Dims parse_bounds(Lexer& lexer) {
  Dims bounds;
  const auto parse_bound = [&] { bounds.push_back(lexer.accept("?") ? kDynamic : lexer.integer()); };
  lexer.list("<", ">", [&] {
    if (!lexer.accept_word("bounds")) return parse_bound();
    lexer.expect("=");
    lexer.list("[", "]", parse_bound);
  });
  return bounds;
}

// Whether `word` looks like a numeric type, such as the unsupported i3, tf32 or f80.
bool names_other_number(std::string_view word) {
  const size_t digit = word.find_first_of("123456789");
  constexpr std::string_view kPrefixes[] = {"i", "si", "ui", "f", "tf"};
  return digit < word.size() && std::ranges::count(kPrefixes, word.substr(0, digit)) > 0;
}

}  // namespace

void skip(Lexer& lexer) {
  constexpr std::string_view kOpening = "([{<", kClosing = ")]}>";
  const Lexer start = lexer;
  int64_t depth = 0;
  do {
    if (lexer.at_end() && depth > 0) throw invalid(start.location(), "this bracket is never closed");
    const std::string_view next = lexer.peek();
    if (lexer.at_end() || (depth == 0 && kClosing.find(next) < kClosing.size())) throw lexer.unexpected("a value");
    if (next == "\"") {
      lexer.string(hlo::Escapes::Mlir);
    } else if (const std::string_view word = lexer.peek_word(); !word.empty()) {
      lexer.accept(word);
    } else if (!lexer.accept("->")) {
      depth += kOpening.find(next) < kOpening.size() ? 1 : kClosing.find(next) < kClosing.size() ? -1 : 0;
      lexer.accept(next);
    }
  } while (depth > 0);
}

void parse_loose_list(Lexer& lexer, std::string_view open, std::string_view close, FunctionRef<void()> item) {
  lexer.list(open, close, [&] {
    if (!lexer.sees(close)) item();
  });
}

bool sees_key(Lexer lexer) {
  const std::string_view word = lexer.peek_word();
  return !word.empty() && lexer.accept(word) && lexer.sees("=");
}

AttributeParser::AttributeParser(Document& document, std::string_view source, std::string_view file, int first_line)
    : document(document), lexer(source, file, first_line), expansion_budget_(kMaxExpansion * source.size()) {
  constexpr std::string_view kDefinition = " = loc(";
  for (const std::string_view line : split(source, '\n')) {
    const size_t start = line.find_first_not_of(" \t");
    if (start >= line.size() || line[start] != '#') continue;
    const size_t end = line.find(kDefinition);
    if (end > start && end < line.size()) {
      location_aliases_[line.substr(start + 1, end - start - 1)] = line.substr(end + kDefinition.size());
    }
  }
}

void AttributeParser::define_alias() {
  const bool is_type = lexer.accept("!");
  if (!is_type) lexer.expect("#");
  const std::string_view alias = lexer.word("a name");
  lexer.expect("=");
  const Lexer definition = lexer;
  is_type ? void(parse_type()) : void(parse_attribute());
  (is_type ? type_aliases_ : attribute_aliases_)
      .emplace(alias, Alias{definition, definition.remaining() - lexer.remaining()});
}

template <typename T>
T AttributeParser::expand(const Alias& alias, T (AttributeParser::*parse)()) {
  if (alias.length > expansion_budget_) throw invalid(lexer.location(), "aliases make this text too long");
  expansion_budget_ -= alias.length;
  nest();
  const Lexer after = std::exchange(lexer, alias.definition);
  T parsed = (this->*parse)();
  lexer = after;
  --depth_;
  return parsed;
}

void AttributeParser::nest() {
  if (++depth_ > kMaxDepth) throw invalid(lexer.location(), "types and attributes may nest at most {} deep", kMaxDepth);
}

const DeclaredType* AttributeParser::type() {
  nest();
  const DeclaredType* parsed = keep(parse_type());
  --depth_;
  return parsed;
}

DeclaredTypes AttributeParser::types() {
  DeclaredTypes list = {type()};
  while (lexer.accept(",")) list.push_back(type());
  return list;
}

DeclaredTypes AttributeParser::type_group() {
  if (!lexer.sees("(")) return {type()};
  DeclaredTypes list;
  lexer.list("(", ")", [&] { list.push_back(type()); });
  return list;
}

DeclaredType AttributeParser::parse_type() {
  if (lexer.accept("!")) return parse_dialect_type();
  const Lexer start = lexer;
  const std::string_view word = lexer.word("a type");
  if (word == "tensor") return parse_tensor_type();
  if (const std::optional<ElementType> element = element_named(word)) return scalar_type(*element);
  if (word == "tuple" || word == "complex") {
    DeclaredTypes members;
    lexer.list("<", ">", [&] { members.push_back(type()); });
    if (word == "tuple") return DeclaredType::tuple(std::move(members));
    if (members.size() == 1) return complex_type_of(*members.front());
  }
  if (word != "memref" && word != "none" && !names_other_number(word)) throw start.unexpected("a type");
  if (lexer.sees("<")) skip(lexer);
  return unsupported_type(word);
}

DeclaredType AttributeParser::parse_tensor_type() {
  lexer.expect("<");
  const bool is_unranked = lexer.accept("*");
  if (is_unranked) lexer.expect("x");
  Dims dims;
  while (!is_unranked && (lexer.sees_digit() || lexer.sees("?"))) {
    if (dims.size() == kMaxRank) throw invalid(lexer.location(), "an array may have at most {} axes", kMaxRank);
    const std::string_view word = lexer.peek_word();
    const std::string_view size = word.substr(0, word.find('x'));
    if (size != "?" && !hlo::parse_number(size, dims.emplace_back())) throw lexer.unexpected("a size below 2^63");
    if (size == "?") dims.push_back(kDynamic);
    lexer.accept(size);
    lexer.expect("x");
  }
  const Lexer start = lexer;
  const DeclaredType& element = *type();
  if (element.kind == DeclaredType::Kind::Tuple || !element.array.dims.empty())
    throw start.unexpected("an element type");
  const Attribute encoding = lexer.accept(",") ? *attribute() : Attribute();
  lexer.expect(">");
  return is_unranked ? unranked_type(element) : tensor_type(element, std::move(dims), encoding);
}

DeclaredType AttributeParser::parse_dialect_type() {
  const std::string_view word = lexer.word("a type");
  if (const auto alias = type_aliases_.find(word); alias != type_aliases_.end()) {
    return expand(alias->second, &AttributeParser::parse_type);
  }
  if (word == "stablehlo.token") return scalar_type(ElementType::Token);
  if (word == "quant.uniform") return parse_quantized_type(*this);
  if (word == "shape.shape") return tensor_type(scalar_type(ElementType::S64), {kDynamic});
  if (word == "shape.size") return scalar_type(ElementType::S64);
  if (word == "shape.witness") return scalar_type(ElementType::Pred);
  if (word == "stablehlo.future") {
    DeclaredTypes members;
    lexer.list("<", ">", [&] { members.push_back(type()); });
    return DeclaredType::tuple(std::move(members));
  }
  if (lexer.sees("<")) skip(lexer);
  return unsupported_type(word.starts_with("quant") ? kOtherQuantizedTypes : word);
}

const Attribute* AttributeParser::attribute() {
  nest();
  const Attribute* parsed = keep(parse_attribute());
  --depth_;
  return parsed;
}

Attribute AttributeParser::parse_attribute() {
  if (lexer.accept("#")) return parse_dialect_attribute();
  if (lexer.sees("\"") || lexer.accept("@")) {
    std::string_view string = name();
    while (lexer.accept("::@")) string = name();  // A nested symbol is known by its last name.
    return string_attribute(string);
  }
  if (lexer.sees("{")) return dictionary_of(dictionary());
  if (lexer.sees("[")) {
    Attribute array{.kind = Attribute::Kind::Array};
    lexer.list("[", "]", [&] { array.members.push_back({.value = attribute()}); });
    return array;
  }
  if (lexer.sees("(") || lexer.sees("!")) {
    type_group();
    if (lexer.accept("->")) type_group();
    return {};
  }
  const std::string_view word = lexer.peek_word();
  if (lexer.sees_digit() || lexer.sees("-") || word == "true" || word == "false") return parse_number();
  if (word == "dense" || word == "dense_resource") return *elements().first;
  lexer.word("an attribute");
  if (word == "array") return parse_array();
  if (lexer.sees("<") || (word == "loc" && lexer.sees("("))) {
    skip(lexer);
    return {};
  }
  const std::optional<ElementType> element = element_named(word);
  return string_attribute(element ? info(*element).name : word);
}

// Parses a number and its optional ": type". In an op's pretty form the colon may instead start the op's own types, so
// it is consumed only if an element type follows.
Attribute AttributeParser::parse_number() {
  Lexer number = lexer;
  const std::string_view word = lexer.word("a number");
  int64_t ignored = 0;
  ElementType element = word == "true" || word == "false"                           ? ElementType::Pred
                        : word.find('.') < word.size()                              ? ElementType::F64
                        : word.starts_with('-') || hlo::parse_number(word, ignored) ? ElementType::S64
                                                                                    : ElementType::U64;
  if (Lexer after = lexer; after.accept(":") && element_named(after.peek_word())) {
    element = *element_named(after.word("a type"));
    lexer = after;
  }
  Literal scalar({element, {}});
  parse_element(number, scalar, 0);
  return elements_attribute(std::move(scalar));
}

// Parses what follows `array`, such as "<i64: 1, 2>".
Attribute AttributeParser::parse_array() {
  lexer.expect("<");
  const std::optional<ElementType> element = element_named(lexer.peek_word());
  if (!element) throw lexer.unexpected("an element type");
  lexer.word("a type");
  if (lexer.accept(">")) return elements_attribute(Literal({*element, {0}}));
  int64_t count = 0;
  Lexer ahead = lexer;
  ahead.list(":", ">", [&] { ahead.word("a number"), ++count; });
  Literal literal({*element, {count}});
  int64_t next = 0;
  lexer.list(":", ">", [&] { parse_element(lexer, literal, next++); });
  return elements_attribute(std::move(literal));
}

Attribute AttributeParser::parse_dialect_attribute() {
  const Lexer start = lexer;
  const std::string_view word = lexer.word("an attribute");
  if (!lexer.sees("<")) {
    const auto alias = attribute_aliases_.find(word);
    if (alias != attribute_aliases_.end()) return expand(alias->second, &AttributeParser::parse_attribute);
    if (word.find('.') > word.size()) throw invalid(start.location(), "#{} is not defined", word);
    return {};
  }
  if (std::ranges::count(kStructures, word) > 0) return dictionary_of(dictionary("<", ">"));
  if (word.starts_with("sdy")) return parse_shardy_attribute(*this, word);
  Attribute parsed;
  if (word == "stablehlo" || word == "chlo") {
    lexer.expect("<");
    lexer.word("the name of an enumeration");
    parsed = string_attribute(lexer.word("an enumerator"));
  } else if (word == "stablehlo.bounds" || word == "stablehlo.type_extensions") {
    return dictionary_of({{"bounds", keep(integers_attribute(parse_bounds(lexer)))}});
  } else if (word == "stablehlo.conv") {
    lexer.expect("<");
    if (lexer.peek_word() == "raw") return dictionary_of(dictionary("raw", ">"));
    parsed = dictionary_of(convolution_axes());
  } else {
    skip(lexer);
    return {};
  }
  lexer.expect(">");
  return parsed;
}

// The type comes after the numbers, so they are skipped at first and parsed once the type is known.
std::pair<const Attribute*, const DeclaredType*> AttributeParser::elements() {
  const Lexer start = lexer;
  const bool is_resource = lexer.accept_word("dense_resource");
  if (!(is_resource || lexer.accept_word("dense")) || !lexer.sees("<")) throw start.unexpected("'dense<'");
  const Lexer numbers = lexer;
  skip(lexer);
  lexer.expect(":");
  const DeclaredType* declared = type();
  if (declared->kind == DeclaredType::Kind::Unsupported) return {keep(Attribute{}), declared};
  if (!declared->is_static() || declared->array.element == ElementType::Token) {
    throw invalid(start.location(), "a constant must be a tensor of static shape");
  }
  const Lexer after = std::exchange(lexer, numbers);
  lexer.expect("<");
  const Attribute* parsed =
      keep(is_resource ? resource_attribute(declared->array, name()) : parse_elements(lexer, declared->array));
  lexer.expect(">");
  lexer = after;
  return {parsed, declared};
}

NamedAttributes AttributeParser::dictionary(std::string_view open, std::string_view close) {
  NamedAttributes members;
  parse_loose_list(lexer, open, close, [&] {
    const std::string_view key = name();
    members.push_back({key, lexer.accept("=") ? attribute() : keep(flag_attribute(true))});
  });
  return members;
}

NamedAttributes AttributeParser::convolution_axes() {
  NamedAttributes fields;
  for (const ConvolutionArray& array : kConvolutionArrays) {
    if (!fields.empty()) lexer.expect(&array == &kConvolutionArrays[1] ? "x" : "->");
    const Location where = lexer.location();
    std::vector<std::string_view> labels;
    lexer.list("[", "]", [&] { labels.push_back(lexer.word("a letter or a number")); });
    if (labels.size() > kMaxRank) throw invalid(where, "an array may have at most {} axes", kMaxRank);
    const auto axis_of = [&](std::string_view label) {
      const auto found = std::ranges::find(labels, label);
      if (found == labels.end()) throw invalid(where, "no axis of this array is labelled {}", label);
      return found - labels.begin();
    };
    for (int i : {0, 1}) fields.push_back({array.names[i], keep(integer_attribute(axis_of(array.letters[i])))});
    Dims spatial;
    for (size_t i = 0; i + 2 < labels.size(); ++i) spatial.push_back(axis_of(std::to_string(i)));
    fields.push_back({array.spatial, keep(integers_attribute(spatial))});
  }
  return fields;
}

std::string_view AttributeParser::name() {
  return lexer.sees("\"") ? document.strings.emplace_back(lexer.string(hlo::Escapes::Mlir)) : lexer.word("a name");
}

// JAX nests locations as name(call stack), and sometimes wraps that in a name such as "primitive:", which is skipped.
std::string AttributeParser::location() {
  if (!lexer.accept_word("loc")) return {};
  Lexer inside = lexer;
  if (!inside.accept("(")) throw lexer.unexpected("'('");
  skip(lexer);
  constexpr int kMaxSteps = 4;
  constexpr size_t kLongestAlias = 4096;
  for (int step = 0; step < kMaxSteps; ++step) {
    if (inside.accept("#")) {
      const auto alias = location_aliases_.find(inside.peek_word());
      if (alias == location_aliases_.end() || alias->second.size() > kLongestAlias) break;
      inside = Lexer(alias->second, "");
    }
    if (!inside.sees("\"")) break;
    std::string label = inside.string(hlo::Escapes::Mlir);
    if (inside.sees(":")) break;  // The string is a file's name, as in "file":line:column.
    if (!label.ends_with(':') || !inside.accept("(")) return label;
  }
  return {};
}

}  // namespace rabbet::formats::mlir
