// Parses the pretty forms of ops. Most are a list of operands and "key = value" clauses, then an optional dictionary,
// and then types. kClauses maps each key to the attribute's name in the generic form. For example,
//
//   stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
//
// gets the attribute "permutation". The ops that have a syntax of their own are listed in kForms.

#include <algorithm>
#include <utility>

#include "formats/mlir/shardy.h"

namespace rabbet::formats::mlir {
namespace {

using Parser = OperationParser;
using Draft = Parser::Draft;

void add(Parser& parser, Draft& op, std::string_view name, Attribute value) {
  op.attributes.push_back({name, parser.keep(std::move(value))});
}

void add_all(Draft& op, const NamedAttributes& attributes) {
  op.attributes.insert(op.attributes.end(), attributes.begin(), attributes.end());
}

// Clauses.

struct Clause {
  std::string_view op;
  std::string_view key;  // Empty for a positional value.
  std::string_view attribute;
  void (*parse)(Parser&, Draft&, std::string_view attribute) = nullptr;  // Set if the value needs its own parser.
};

void parse_clause(Parser& parser, Draft& op);

// Parses "[0] x [1]" into the two space-separated `attributes`.
void parse_axis_pairs(Parser& parser, Draft& op, std::string_view attributes) {
  const std::vector<std::string_view> names = split(attributes, ' ');
  op.attributes.push_back({names[0], parser.attribute()});
  parser.lexer.expect("x");
  op.attributes.push_back({names[1], parser.attribute()});
}

void parse_algorithm(Parser& parser, Draft& op, std::string_view) { add_all(op, parser.dictionary("<", ">")); }

void parse_convolution_axes(Parser& parser, Draft& op, std::string_view) { add_all(op, parser.convolution_axes()); }

void parse_window(Parser& parser, Draft& op, std::string_view) {
  parse_loose_list(parser.lexer, "{", "}", [&] {
    if (parser.lexer.peek_word() == "window") throw parser.lexer.unexpected("a property of the window");
    parse_clause(parser, op);
  });
}

// Parses a format such as "e5m10".
void parse_float_format(Parser& parser, Draft& op, std::string_view) {
  const std::string_view word = parser.lexer.peek_word();
  const size_t middle = word.find('m');
  int64_t exponent = 0, mantissa = 0;
  if (!word.starts_with('e') || middle > word.size() || !hlo::parse_number(word.substr(1, middle - 1), exponent) ||
      !hlo::parse_number(word.substr(middle + 1), mantissa)) {
    throw parser.lexer.unexpected("a format such as e5m10");
  }
  parser.lexer.accept(word);
  add(parser, op, "exponent_bits", integer_attribute(exponent));
  add(parser, op, "mantissa_bits", integer_attribute(mantissa));
}

constexpr Clause kClauses[] = {
    {"broadcast", "sizes", "broadcast_sizes"},
    {"broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"check.expect_almost_eq", "tolerance", "tolerance"},
    {"check.expect_almost_eq_const", "", "value"},
    {"check.expect_almost_eq_const", "tolerance", "tolerance"},
    {"check.expect_close", "max_ulp_difference", "max_ulp_difference"},
    {"check.expect_close", "min_ulp_difference", "min_ulp_difference"},
    {"check.expect_eq_const", "", "value"},
    {"chlo.scan", "dimension", "dimension"},
    {"chlo.top_k", "is_stable", "is_stable"},
    {"chlo.top_k", "k", "k"},
    {"cholesky", "lower", "lower"},
    {"compare", "", "comparison_direction"},
    {"compare", "", "compare_type"},
    {"concatenate", "dim", "dimension"},
    {"convolution", "dim_numbers", "", parse_convolution_axes},
    {"convolution", "lhs_dilate", "lhs_dilation"},
    {"convolution", "pad", "padding"},
    {"convolution", "reverse", "window_reversal"},
    {"convolution", "rhs_dilate", "rhs_dilation"},
    {"convolution", "stride", "window_strides"},
    {"convolution", "window", "", parse_window},
    {"dot", "precision", "precision_config"},
    {"dot_general", "algorithm", "", parse_algorithm},
    {"dot_general", "batching_dims", "lhs_batching_dimensions rhs_batching_dimensions", parse_axis_pairs},
    {"dot_general", "contracting_dims", "lhs_contracting_dimensions rhs_contracting_dimensions", parse_axis_pairs},
    {"dot_general", "precision", "precision_config"},
    {"dynamic_broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"dynamic_iota", "dim", "iota_dimension"},
    {"dynamic_slice", "sizes", "slice_sizes"},
    {"einsum", "config", "einsum_config"},
    {"fft", "length", "fft_length"},
    {"fft", "type", "fft_type"},
    {"get_dimension_size", "dim", "dimension"},
    {"iota", "dim", "iota_dimension"},
    {"mhlo.topk", "k", "k"},
    {"mhlo.topk", "largest", "largest"},
    {"pad", "high", "edge_padding_high"},
    {"pad", "interior", "interior_padding"},
    {"pad", "low", "edge_padding_low"},
    {"reduce", "dimensions", "dimensions"},
    {"reduce_precision", "format", "", parse_float_format},
    {"reverse", "dims", "dimensions"},
    {"rng", "distribution", "rng_distribution"},
    {"rng_bit_generator", "algorithm", "rng_algorithm"},
    {"set_dimension_size", "dim", "dimension"},
    {"transpose", "dims", "permutation"},
    {"unary_einsum", "config", "einsum_config"},
};
static_assert(std::ranges::is_sorted(kClauses, {}, &Clause::op));

void parse_clause(Parser& parser, Draft& op) {
  Lexer& lexer = parser.lexer;
  if (lexer.sees("%")) return op.operands.push_back(parser.operand());
  constexpr size_t kMostAttributes = 64;
  if (op.attributes.size() > kMostAttributes) throw invalid(lexer.location(), "{} has too many clauses", op.full_name);
  const std::string_view key = sees_key(lexer) ? lexer.peek_word() : "";
  for (const Clause& clause : std::ranges::equal_range(kClauses, without_own_dialect(op.full_name), {}, &Clause::op)) {
    if (clause.key != key || find(op.attributes, clause.attribute) != nullptr) continue;
    if (!key.empty()) lexer.accept(key), lexer.accept("=");
    if (clause.parse != nullptr) return clause.parse(parser, op, clause.attribute);
    return op.attributes.push_back({clause.attribute, parser.attribute()});
  }
  throw lexer.unexpected(text("an operand or a clause of {}", op.full_name));
}

void parse_clauses(Parser& parser, Draft& op) {
  Lexer& lexer = parser.lexer;
  if (lexer.sees(":") || lexer.sees("{") || lexer.sees("}") || lexer.peek_word() == "loc") return;
  do {
    parse_clause(parser, op);
  } while (lexer.accept(","));
}

// Parses an op's trailing dictionary and types. If the types have no arrow, the last of them are the results' types.
void parse_ending(Parser& parser, Draft& op) {
  Lexer& lexer = parser.lexer;
  parser.attributes(op);
  if (op.named_results > 0)
    lexer.expect(":");
  else if (!lexer.accept(":"))
    return;
  if (lexer.sees("(")) return parser.function_type(op);
  const DeclaredTypes types = parser.types();
  if (lexer.accept("->")) {
    parser.check_types(op.operands, types, op.location);
    op.result_types = parser.type_group();
  } else {
    op.result_types.assign(types.end() - static_cast<int64_t>(std::min(op.named_results, types.size())), types.end());
  }
}

void parse_keyword_attributes(Parser& parser, Draft& op) {
  if (parser.lexer.accept_word("attributes")) parser.attributes(op);
}

void expect_word(Lexer& lexer, std::string_view word) {
  if (!lexer.accept_word(word)) throw lexer.unexpected(text("'{}'", word));
}

// The forms of whole ops.

void parse_plain(Parser& parser, Draft& op) {
  if (parser.lexer.sees("(")) parser.lexer.list("(", ")", [&] { parse_clause(parser, op); });
  parse_clauses(parser, op);
  parse_ending(parser, op);
}

void parse_barrier(Parser& parser, Draft& op) {
  parser.attributes(op);
  parser.lexer.sees("(") ? parser.operand_list(op) : parse_plain(parser, op);
}

void parse_call(Parser& parser, Draft& op) {
  parser.lexer.expect("@");
  add(parser, op, op.full_name == "func.call" ? "callee" : "call_target_name", string_attribute(parser.name()));
  parser.operand_list(op);
  parse_ending(parser, op);
}

void parse_composite(Parser& parser, Draft& op) {
  op.attributes.push_back({"name", parser.attribute()});
  if (parser.lexer.sees("%")) parse_clauses(parser, op);
  parser.region_list(op);
  parse_ending(parser, op);
}

void parse_constant(Parser& parser, Draft& op) {
  if (parser.lexer.sees("(")) return parser.generic_form(op);
  parser.attributes(op);
  const auto [value, type] = parser.elements();
  op.attributes.push_back({"value", value});
  op.result_types = {type};
}

void parse_get_tuple_element(Parser& parser, Draft& op) {
  op.operands = {parser.operand()};
  parser.lexer.expect("[");
  add(parser, op, "index", integer_attribute(parser.lexer.integer()));
  parser.lexer.expect("]");
  parse_ending(parser, op);
}

// Parses "%x [0:4, 1:7:2]".
void parse_slice(Parser& parser, Draft& op) {
  Lexer& lexer = parser.lexer;
  op.operands = {parser.operand()};
  Dims starts, limits, strides;
  lexer.list("[", "]", [&] {
    starts.push_back(lexer.integer());
    lexer.expect(":");
    limits.push_back(lexer.integer());
    strides.push_back(lexer.accept(":") ? lexer.integer() : 1);
  });
  add(parser, op, "start_indices", integers_attribute(starts));
  add(parser, op, "limit_indices", integers_attribute(limits));
  add(parser, op, "strides", integers_attribute(strides));
  parse_ending(parser, op);
}

// The text pairs each input with its initial value, and pairs the region's arguments likewise. The op lists all the
// inputs first.
void parse_reduce(Parser& parser, Draft& op) {
  Lexer& lexer = parser.lexer;
  std::vector<ValueId> starts;
  do {
    lexer.expect("(");
    op.operands.push_back(parser.operand());
    for (const std::string_view token : {"init", ":"}) lexer.expect(token);
    starts.push_back(parser.operand());
    lexer.expect(")");
  } while (lexer.accept(","));
  op.operands.insert(op.operands.end(), starts.begin(), starts.end());
  const std::string_view applied = lexer.accept_word("applies") ? lexer.word("an op") : "";
  expect_word(lexer, "across");
  parse_clause(parser, op);
  parse_ending(parser, op);
  if (!applied.empty()) return op.regions.push_back(parser.region_applying(applied, starts.front(), op.location));

  expect_word(lexer, "reducer");
  std::vector<Parser::Argument> arguments(2 * starts.size());
  for (size_t i = 0; i < starts.size(); ++i) {
    lexer.expect("(");
    arguments[i] = parser.argument();
    lexer.expect(",");
    arguments[starts.size() + i] = parser.argument();
    lexer.expect(")");
  }
  op.regions.push_back(parser.region(std::move(arguments)));
}

void parse_while(Parser& parser, Draft& op) {
  Lexer& lexer = parser.lexer;
  std::vector<Parser::Argument> state;
  lexer.list("(", ")", [&] {
    state.push_back({.name = lexer.name()});
    lexer.expect("=");
    op.operands.push_back(parser.operand());
  });
  if (lexer.accept(":")) op.result_types = parser.types();
  parser.check_types(op.operands, op.result_types, op.location);
  for (size_t i = 0; i < state.size(); ++i) state[i].type = op.result_types[i];
  parse_keyword_attributes(parser, op);
  for (const std::string_view keyword : {"cond", "do"}) {
    expect_word(lexer, keyword);
    op.regions.push_back(parser.region(state));
  }
}

void parse_scan(Parser& parser, Draft& op) {
  parser.operand_list(op);
  expect_word(parser.lexer, "inits");
  parser.operand_list(op);
  parse_clause(parser, op);
  parse_keyword_attributes(parser, op);
  op.regions.push_back(parser.region());
  parse_ending(parser, op);
}

Attribute attributes_of(Parser& parser, const std::vector<Parser::Argument>& ports) {
  Attribute array{.kind = Attribute::Kind::Array};
  for (const Parser::Argument& port : ports) {
    array.members.push_back({.value = parser.keep({.kind = Attribute::Kind::Dictionary, .members = port.attributes})});
  }
  return array;
}

void parse_function(Parser& parser, Draft& op) {
  Lexer& lexer = parser.lexer;
  if (!lexer.sees("@")) lexer.word("a visibility or '@'");
  lexer.expect("@");
  add(parser, op, "sym_name", string_attribute(parser.name()));
  const std::vector<Parser::Argument> arguments = parser.argument_list();
  std::vector<Parser::Argument> results;
  if (lexer.accept("->"))
    results = lexer.sees("(") ? parser.argument_list() : decltype(results){{.type = parser.type()}};
  add(parser, op, "arg_attrs", attributes_of(parser, arguments));
  add(parser, op, "res_attrs", attributes_of(parser, results));
  parse_keyword_attributes(parser, op);
  if (!lexer.sees("{")) return;

  const std::vector<Operation>& body = op.regions.emplace_back(parser.region(arguments)).operations;
  if (body.empty() || !parser.document.op_names[body.back().name].ends_with(".return")) return;
  DeclaredTypes types;
  for (const Parser::Argument& result : results) types.push_back(result.type);
  parser.check_types(body.back().operands, types, body.back().location);
}

void parse_module(Parser& parser, Draft& op) {
  if (parser.lexer.accept("@")) add(parser, op, "sym_name", string_attribute(parser.name()));
  parse_keyword_attributes(parser, op);
  op.regions.push_back(parser.region());
}

void parse_mesh_op(Parser& parser, Draft& op) {
  parser.lexer.expect("@");
  add(parser, op, "sym_name", string_attribute(parser.name()));
  parser.lexer.expect("=");
  add(parser, op, "mesh", parse_mesh(parser));
  parser.attributes(op);
}

// Parses any other op of Shardy's, keeping only its operands, regions, shardings and manual axes.
void parse_shardy_op(Parser& parser, Draft& op) {
  Lexer& lexer = parser.lexer;
  bool has_operand_list = false;
  while (!lexer.sees(":")) {
    if (lexer.sees("%")) {
      op.operands.push_back(parser.operand());
    } else if (lexer.accept("out_sharding=") || lexer.sees("<@") || lexer.sees("<mesh")) {
      add(parser, op, "sharding", parse_sharding(parser));
    } else if (const std::string_view key = lexer.peek_word(); key.ends_with("_shardings") || key == "manual_axes") {
      lexer.accept(key);
      lexer.expect("=");
      add(parser, op, key, key == "manual_axes" ? parse_manual_axes(parser) : parse_shardings(parser));
    } else if (!lexer.sees("(")) {
      skip(lexer);
    } else if (std::exchange(has_operand_list, true)) {
      op.regions.push_back(parser.region(parser.argument_list()));
    } else {
      parser.operand_list(op);
    }
  }
  parse_ending(parser, op);
}

// The first match wins. A name that ends in a dot matches all remaining ops of that dialect.
constexpr std::pair<std::string_view, void (*)(Parser&, Draft&)> kForms[] = {
    {"builtin.module", parse_module},
    {"chlo.constant", parse_constant},
    {"chlo.scan", parse_scan},
    {"func.call", parse_call},
    {"func.func", parse_function},
    {"func.return", parse_plain},
    {"mhlo.topk", parse_plain},
    {"sdy.constant", parse_constant},
    {"sdy.mesh", parse_mesh_op},
    {"sdy.return", parse_plain},
    {"shape.assuming_yield", parse_plain},
    {"stablehlo.composite", parse_composite},
    {"stablehlo.constant", parse_constant},
    {"stablehlo.custom_call", parse_call},
    {"stablehlo.get_tuple_element", parse_get_tuple_element},
    {"stablehlo.optimization_barrier", parse_barrier},
    {"stablehlo.reduce", parse_reduce},
    {"stablehlo.slice", parse_slice},
    {"stablehlo.while", parse_while},
    {"check.", parse_plain},
    {"chlo.", parse_plain},
    {"sdy.", parse_shardy_op},
    {"stablehlo.", parse_plain},
};

}  // namespace

void parse_pretty_form(Parser& parser, Draft& op) {
  for (const auto& [name, parse] : kForms) {
    if (name.ends_with('.') ? op.full_name.starts_with(name) : op.full_name == name) return parse(parser, op);
  }
  if (parse_standard_form(parser, op)) return;
  if (op.full_name.find('.') > op.full_name.size())
    throw invalid(op.location, "expected an op, got {}", hlo::quote(op.full_name.substr(0, 40)));
  throw unimplemented(op.location, "{}: this op is not supported", op.full_name);
}

}  // namespace rabbet::formats::mlir
