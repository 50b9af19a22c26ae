#pragma once

#include <unordered_map>

#include "formats/hlo/lexer.h"
#include "formats/mlir/document.h"

// The internal interface of the MLIR text parser, shared by text.cc and the text_*.cc files.

namespace rabbet::formats::mlir {

using hlo::Lexer;
using DeclaredTypes = std::vector<const DeclaredType*>;

// Skips one token, or a bracket and all that it encloses.
void skip(Lexer& lexer);
// Whether a word and "=" come next.
bool sees_key(Lexer lexer);

// Like Lexer::list(), but allows a trailing comma, as StableHLO's structures do.
void parse_loose_list(Lexer& lexer, std::string_view open, std::string_view close, FunctionRef<void()> item);

// Parses a quoted string of "0x" and two hex digits for each byte.
std::string parse_hex_bytes(Lexer& lexer);
// Parses one element of `literal`: a number, or a pair if it is complex. A float may be written as its bits in hex.
void parse_element(Lexer& lexer, Literal& literal, int64_t index);
// Parses the text between the angle brackets of "dense<...>".
Attribute parse_elements(Lexer& lexer, const Type& type);

// Parses types, attributes and locations. A quoted example on a method shows the text that it consumes.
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
  // One or more types, separated by commas.
  DeclaredTypes types();
  // A parenthesised list of types, or a single type.
  DeclaredTypes type_group();

  const Attribute* attribute();
  // "dense<...> : type" or "dense_resource<key> : type". Returns the attribute and its type.
  std::pair<const Attribute*, const DeclaredType*> elements();
  // "{name = value, flag}", or the same between other brackets.
  NamedAttributes dictionary(std::string_view open = "{", std::string_view close = "}");
  // "[b, 0, f]x[0, i, o]->[b, 0, f]".
  NamedAttributes convolution_axes();
  // A word or a quoted string.
  std::string_view name();

  // Skips a "loc(...)" if one is next, and returns the op name in it, or an empty string.
  std::string location();

  const Attribute* keep(Attribute attribute) { return &document.attributes.emplace_back(std::move(attribute)); }
  const DeclaredType* keep(DeclaredType type) { return &document.types.emplace_back(std::move(type)); }

 private:
  // An alias's definition is parsed again at each use, so that the nesting limit also applies through aliases.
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
  // The text of each location alias. These are collected in advance, as they are usually defined after their uses.
  std::unordered_map<std::string_view, std::string_view> location_aliases_;
  size_t expansion_budget_;
  int depth_ = 0;
};

// Parses ops and regions, and tracks the SSA values in scope.
class OperationParser : public AttributeParser {
 public:
  using AttributeParser::AttributeParser;

  // An op that is being parsed.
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
  // "{ ops }". If `arguments` is empty or unnamed, a block label such as "^bb0(%a: type):" may supply them.
  Region region(std::vector<Argument> arguments = {});
  // "({...}, {...})", if that is next.
  void region_list(Draft& op);
  // Parses the op's attribute dictionary, if one is next. Structures of dimension numbers are flattened into fields.
  void attributes(Draft& op);
  // "(operand types) -> result types".
  void function_type(Draft& op);
  // Builds the region "(a, b) { return name(a, b) }", on scalars of the element type of `model`.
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

// Parses an op's pretty form, from after its unquoted name.
void parse_pretty_form(OperationParser& parser, OperationParser::Draft& op);
// The same for an op of the dialects arith, cf, mhlo, shape and tensor. Returns false, and consumes nothing, if the op
// is unknown.
bool parse_standard_form(OperationParser& parser, OperationParser::Draft& op);
// Parses the text that follows "!quant.uniform".
DeclaredType parse_quantized_type(AttributeParser& parser);

}  // namespace rabbet::formats::mlir
