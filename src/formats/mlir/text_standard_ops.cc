// Parses the pretty forms of the ops that exporters leave in a StableHLO program: MLIR's standard ones, and a few of
// MHLO.

#include <algorithm>

#include "formats/mlir/text_parser.h"

namespace rabbet::formats::mlir {
namespace {

using Parser = OperationParser;
using Draft = Parser::Draft;
using enum ElementType;

// Operands may be bare, or in parentheses or brackets, as in "%x[%i, %j]". The flags that follow only permit
// optimisations, so they are skipped.
void parse_operands(Parser& parser, Draft& op) {
  Lexer& lexer = parser.lexer;
  const auto parse_one = [&] { op.operands.push_back(parser.operand()); };
  if (lexer.sees("%")) {
    do {
      parse_one();
    } while (lexer.accept(","));
  }
  if (lexer.sees("(")) parser.operand_list(op);
  if (lexer.sees("[")) lexer.list("[", "]", parse_one);
  while (lexer.accept_word("overflow") || lexer.accept_word("fastmath") || lexer.accept_word("exact") ||
         lexer.accept_word("nneg")) {
    if (lexer.sees("<")) skip(lexer);
  }
  parser.attributes(op);
}

// The result's type is the last that is written, whether after the colon, an arrow, "to" or "into".
void parse_types(Parser& parser, Draft& op) {
  Lexer& lexer = parser.lexer;
  lexer.expect(":");
  if (lexer.sees("(")) return parser.function_type(op);
  op.result_types = {parser.types().back()};
  if (lexer.accept("->") || lexer.accept_word("to") || lexer.accept_word("into")) op.result_types = {parser.type()};
}

void parse_plain(Parser& parser, Draft& op) {
  parser.attributes(op);
  parse_operands(parser, op);
  parse_types(parser, op);
}

// Parses an op whose result type is implicit: a scalar of `element`, or a vector of them if `is_shape`.
template <ElementType element, bool is_shape = false>
void parse_giving(Parser& parser, Draft& op) {
  parser.attributes(op);
  parse_operands(parser, op);
  if (parser.lexer.sees(":")) parse_types(parser, op);
  op.result_types = {parser.keep(tensor_type(scalar_type(element), is_shape ? Dims{kDynamic} : Dims()))};
}

void parse_extract(Parser& parser, Draft& op) {
  parse_plain(parser, op);
  for (const DeclaredType*& type : op.result_types) type = parser.keep(scalar_type(type->array.element));
}

void parse_compare(Parser& parser, Draft& op) {
  op.attributes.push_back({"predicate", parser.keep(string_attribute(parser.name()))});
  parser.lexer.expect(",");
  parse_plain(parser, op);
  for (const DeclaredType*& type : op.result_types) {
    DeclaredType truth = *type;
    truth.array.element = Pred;
    type = parser.keep(std::move(truth));
  }
}

// The value is a dense tensor, or a number with its type.
void parse_constant(Parser& parser, Draft& op) {
  parser.attributes(op);
  const auto parse_number = [&] {
    const Attribute* number = parser.attribute();
    return std::pair(number, parser.keep(scalar_type(number->literal.type().element)));
  };
  const auto [value, type] = parser.lexer.sees("dense") ? parser.elements() : parse_number();
  op.attributes.push_back({op.full_name == "shape.const_witness" ? "passing" : "value", value});
  op.result_types = {type};
  parser.attributes(op);
}

void parse_constant_shape(Parser& parser, Draft& op) {
  parser.attributes(op);
  op.attributes.push_back({"shape", parser.attribute()});
  parse_types(parser, op);
}

// Parses a condition and then a message.
void parse_assertion(Parser& parser, Draft& op) {
  op.operands = {parser.operand()};
  parser.lexer.expect(",");
  op.attributes.push_back({"msg", parser.attribute()});
  parser.attributes(op);
  if (op.full_name != "cf.assert") op.result_types = {parser.keep(scalar_type(Pred))};
}

void parse_assuming(Parser& parser, Draft& op) {
  op.operands = {parser.operand()};
  if (parser.lexer.accept("->")) op.result_types = parser.type_group();
  op.regions.push_back(parser.region());
  parser.attributes(op);
}

// Parses "dim(0) %a, %b".
void parse_concatenation(Parser& parser, Draft& op) {
  for (const std::string_view token : {"dim", "("}) parser.lexer.expect(token);
  op.attributes.push_back({"dim", parser.keep(integer_attribute(parser.lexer.integer()))});
  parser.lexer.expect(")");
  parse_plain(parser, op);
}

// Parses collapse_shape and expand_shape, as in "%x [[0, 1], [2]] output_shape [2, %n, 4]".
void parse_reassociation(Parser& parser, Draft& op) {
  Lexer& lexer = parser.lexer;
  op.operands = {parser.operand()};
  op.attributes.push_back({"reassociation", parser.attribute()});
  if (lexer.accept_word("output_shape")) {
    Dims sizes;
    lexer.list("[", "]", [&] {
      sizes.push_back(lexer.sees("%") ? kDynamic : lexer.integer());
      if (sizes.back() == kDynamic) op.operands.push_back(parser.operand());
    });
    op.attributes.push_back({"static_output_shape", parser.keep(integers_attribute(sizes))});
  }
  parser.attributes(op);
  parse_types(parser, op);
}

constexpr std::pair<std::string_view, void (*)(Parser&, Draft&)> kForms[] = {
    {"arith.cmpf", parse_compare},
    {"arith.cmpi", parse_compare},
    {"arith.constant", parse_constant},
    {"cf.assert", parse_assertion},
    {"shape.assuming", parse_assuming},
    {"shape.assuming_all", parse_giving<Pred>},
    {"shape.const_shape", parse_constant_shape},
    {"shape.const_size", parse_constant},
    {"shape.const_witness", parse_constant},
    {"shape.cstr_broadcastable", parse_giving<Pred>},
    {"shape.cstr_eq", parse_giving<Pred>},
    {"shape.cstr_require", parse_assertion},
    {"shape.from_extent_tensor", parse_giving<S64, true>},
    {"shape.from_extents", parse_giving<S64, true>},
    {"shape.index_to_size", parse_giving<S64>},
    {"shape.is_broadcastable", parse_giving<Pred>},
    {"shape.shape_eq", parse_giving<Pred>},
    {"shape.size_to_index", parse_giving<S64>},
    {"tensor.collapse_shape", parse_reassociation},
    {"tensor.concat", parse_concatenation},
    {"tensor.dim", parse_giving<S64>},
    {"tensor.expand_shape", parse_reassociation},
    {"tensor.extract", parse_extract},
    {"tensor.rank", parse_giving<S64>},
};

// The ops that parse_plain() handles, besides every arith op that is not in kForms.
constexpr std::string_view kPlainOps =
    "builtin.unrealized_conversion_cast mhlo.acos mhlo.acosh mhlo.asin mhlo.asinh mhlo.atanh mhlo.cosh mhlo.erf "
    "mhlo.sinh mhlo.tan shape.add shape.any shape.broadcast shape.concat shape.dim shape.get_extent shape.max "
    "shape.min shape.mul shape.num_elements shape.rank shape.shape_of shape.to_extent_tensor tensor.bitcast "
    "tensor.cast tensor.empty tensor.from_elements tensor.reshape tensor.splat";

}  // namespace

bool parse_standard_form(Parser& parser, Draft& op) {
  for (const auto& [name, parse] : kForms) {
    if (op.full_name != name) continue;
    parse(parser, op);
    return true;
  }
  const bool is_plain =
      op.full_name.starts_with("arith.") || std::ranges::count(split(kPlainOps, ' '), op.full_name) > 0;
  if (is_plain) parse_plain(parser, op);
  return is_plain;
}

}  // namespace rabbet::formats::mlir
