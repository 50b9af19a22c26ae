#pragma once

#include <unordered_map>

#include "formats/hlo/lexer.h"
#include "formats/mlir/document.h"

// The parts of the reader of MLIR text.

namespace rabbet::formats::mlir {

using hlo::Lexer;
using DeclaredTypes = std::vector<const DeclaredType*>;

// Passes over one token, or over a bracket and all that it encloses.
void skip(Lexer& lexer);
// Whether a word and "=" come next.
bool sees_key(Lexer lexer);

// A list in which a comma may also follow the last item, as in StableHLO's structures.
void parse_loose_list(Lexer& lexer, std::string_view open, std::string_view close, FunctionRef<void()> item);

// A string of "0x" and two hex digits for each byte.
std::string parse_hex_bytes(Lexer& lexer);
// A number as an element of `literal`: a pair if it is complex, and a float may be its encoding in hex.
void parse_element(Lexer& lexer, Literal& literal, int64_t index);
// What stands between the angle brackets of "dense<...>".
Attribute parse_elements(Lexer& lexer, const Type& type);

// Types, attributes and locations.
class AttributeParser {
 public:
  AttributeParser(Document& document, std::string_view source, std::string_view file, int first_line);

  Document& document;
  Lexer lexer;

  // "#name = ..." or "!name = ...".
  void define_alias();
  // "{-# dialect_resources: {builtin: {key: "0x..."}} #-}".
  void define_resources();

  const DeclaredType* type();
  // One or more, with commas between them.
  DeclaredTypes types();
  // Any number in parentheses, or one without.
  DeclaredTypes type_group();

  const Attribute* attribute();
  // "dense<...> : type" or "dense_resource<key> : type", with the type.
  std::pair<const Attribute*, const DeclaredType*> elements();
  // "{name = value, flag}", or the same between other brackets.
  NamedAttributes dictionary(std::string_view open = "{", std::string_view close = "}");
  // "[b, 0, f]x[0, i, o]->[b, 0, f]".
  NamedAttributes convolution_axes();
  // A word or a quoted string.
  std::string_view name();

  // Passes over a "loc(...)" if one is next, and gives the op's name from it.
  std::string location();

  const Attribute* keep(Attribute attribute) { return &document.attributes.emplace_back(std::move(attribute)); }
  const DeclaredType* keep(DeclaredType type) { return &document.types.emplace_back(std::move(type)); }

 private:
  // An alias is read again at each use, so the limits on nesting hold through it.
  struct Alias {
    Lexer definition;
    size_t length = 0;
  };
  using Aliases = std::unordered_map<std::string_view, Alias>;

  void nest();
  template <typename T>
  T expand(const Alias& alias, T (AttributeParser::*parse)());
  DeclaredType parse_type();
  DeclaredType parse_tensor_type();
  DeclaredType parse_dialect_type();
  Attribute parse_attribute();
  Attribute parse_number();
  Attribute parse_array();
  Attribute parse_dialect_attribute();

  Aliases attribute_aliases_, type_aliases_;
  // These are usually defined after their uses.
  std::unordered_map<std::string_view, std::string_view> location_aliases_;
  size_t expansion_budget_;
  int depth_ = 0;
};

// Ops, regions and the values in scope.
class OperationParser : public AttributeParser {
 public:
  using AttributeParser::AttributeParser;

  // An op while it is read.
  struct Draft : Operation {
    std::string_view full_name;
    size_t named_results = 0;
    DeclaredTypes result_types;
  };
  struct Argument {
    std::string_view name;
    const DeclaredType* type = nullptr;
    NamedAttributes attributes;
    std::string label;
  };

  Operation module();

  ValueId operand();
  // "(%a, %b)".
  void operand_list(Draft& op);
  // "%name: type {attributes} loc(...)". The declaration of a function may leave out the name.
  Argument argument();
  std::vector<Argument> argument_list();
  // A label in it may name the arguments instead.
  Region region(std::vector<Argument> arguments = {});
  // "({...}, {...})", if that is next.
  void region_list(Draft& op);
  // An op's dictionary, if one is next. Structures of dimension numbers give it their fields.
  void attributes(Draft& op);
  // "(operand types) -> result types".
  void function_type(Draft& op);
  // "(a, b) { return name(a, b) }", on scalars of the element type of `model`.
  Region region_applying(std::string_view name, ValueId model, const Location& where);
  void check_types(const std::vector<ValueId>& values, const DeclaredTypes& types, const Location& where) const;

  void generic_form(Draft& op);

 private:
  Operation operation();
  uint32_t op_name(std::string_view name);
  ValueRange new_values(const DeclaredTypes& types);
  void define(std::string_view name, ValueRange values, const Location& where);

  std::unordered_map<std::string_view, uint32_t> op_names_;
  std::unordered_map<std::string_view, ValueRange> scope_;
  std::vector<std::string_view> defined_;  // The keys of `scope_`, oldest first.
  int region_depth_ = 0;
};

// What follows the name of an op that is not in quotes.
void parse_pretty_form(OperationParser& parser, OperationParser::Draft& op);
// The same for an op of the dialects arith, cf, mhlo, shape and tensor. False, with nothing read, if it is not a known
// one.
bool parse_standard_form(OperationParser& parser, OperationParser::Draft& op);
// What follows "!quant.uniform".
DeclaredType parse_quantized_type(AttributeParser& parser);

}  // namespace rabbet::formats::mlir
