// Parses the structure of MLIR text: ops, regions and the names of SSA values. An op has two forms,
//
//   %2 = "stablehlo.add"(%0, %1) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
//   %2 = stablehlo.add %0, %1 : tensor<4xf32>
//
// which give the same Operation. The first, generic form is parsed here, and the pretty forms in text_ops.cc.

#include "formats/mlir/text.h"

#include <algorithm>

#include "formats/mlir/text_parser.h"
#include "ir/graph.h"

namespace rabbet::formats::mlir {
namespace {

constexpr std::string_view kModule = "builtin.module";

constexpr std::pair<std::string_view, std::string_view> kShortNames[] = {
    {"call", "func.call"}, {"func", "func.func"}, {"module", kModule}, {"return", "func.return"}};

bool same(const DeclaredType* a, const DeclaredType* b) {
  return a->kind == b->kind && a->array == b->array && std::ranges::equal(a->members, b->members, same);
}

}  // namespace

Operation OperationParser::module() {
  Operation whole{.name = op_name(kModule), .regions = {{}}, .location = lexer.location()};
  std::vector<Operation>& operations = whole.regions.front().operations;
  while (!lexer.at_end()) {
    if (lexer.sees("{-#")) {
      define_resources();
    } else if (lexer.sees("#") || lexer.sees("!")) {
      define_alias();
    } else {
      operations.push_back(operation());
    }
  }
  return operations.size() == 1 && operations.front().name == whole.name ? std::move(operations.front())
                                                                         : std::move(whole);
}

Operation OperationParser::operation() {
  const Lexer start = lexer;
  Draft op;
  op.location = lexer.location();
  std::vector<std::pair<std::string_view, uint32_t>> results;
  if (lexer.sees("%")) {
    lexer.list("", "=", [&] {
      lexer.expect("%");
      const std::string_view result = lexer.word("a name");
      const int64_t count = lexer.accept(":") ? lexer.integer() : 1;
      if (count < 1 || count > INT32_MAX) throw invalid(op.location, "%{} cannot stand for {} results", result, count);
      results.emplace_back(result, count);
      op.named_results += count;
    });
  }

  const bool is_generic = lexer.sees("\"");
  op.full_name = is_generic ? name() : lexer.word("an op");
  for (const auto& [abbreviation, full_name] : kShortNames) {
    if (op.full_name == abbreviation) op.full_name = full_name;
  }
  op.name = op_name(op.full_name);
  is_generic ? generic_form(op) : parse_pretty_form(*this, op);
  if (std::string label = location(); !label.empty()) op.location = start.location(std::move(label));

  if (!results.empty() && op.named_results != op.result_types.size()) {
    throw invalid(op.location, "{} has {} results, but {} are named", op.full_name, op.result_types.size(),
                  op.named_results);
  }
  op.results = new_values(op.result_types);
  ValueId next = op.results.first;
  for (const auto& [result, count] : results) {
    define(result, {next, count}, op.location);
    next += count;
  }
  return std::move(static_cast<Operation&>(op));
}

void OperationParser::generic_form(Draft& op) {
  operand_list(op);
  if (lexer.accept("<")) {
    attributes(op);
    lexer.expect(">");
  }
  region_list(op);
  attributes(op);
  lexer.expect(":");
  function_type(op);
}

ValueId OperationParser::operand() {
  const Lexer start = lexer;
  if (!lexer.accept("%")) throw lexer.unexpected("an operand");
  const std::string_view value = lexer.word("a name");
  const auto found = scope_.find(value);
  if (found == scope_.end()) throw invalid(start.location(), "%{} is not defined", value);
  const int64_t index = lexer.accept("#") ? lexer.integer() : 0;
  if (index < 0 || index >= found->second.count) throw invalid(start.location(), "%{} has no result {}", value, index);
  return found->second.first + static_cast<ValueId>(index);
}

void OperationParser::operand_list(Draft& op) {
  lexer.list("(", ")", [&] { op.operands.push_back(operand()); });
}

OperationParser::Argument OperationParser::argument() {
  Argument parsed;
  if (lexer.accept("%")) {
    parsed.name = lexer.word("a name");
    lexer.expect(":");
  }
  parsed.type = type();
  if (lexer.sees("{")) parsed.attributes = dictionary();
  parsed.label = location();
  return parsed;
}

std::vector<OperationParser::Argument> OperationParser::argument_list() {
  std::vector<Argument> arguments;
  lexer.list("(", ")", [&] { arguments.push_back(argument()); });
  return arguments;
}

Region OperationParser::region(std::vector<Argument> arguments) {
  const Location where = lexer.location();
  if (++region_depth_ > kMaxNesting) throw invalid(where, "regions may nest at most {} deep", kMaxNesting);
  lexer.expect("{");
  if ((arguments.empty() || arguments.front().name.empty()) && lexer.accept("^")) {
    lexer.word("a label");
    if (lexer.sees("(")) arguments = argument_list();
    lexer.expect(":");
  }
  const size_t outer_count = defined_.size();
  Region parsed{.arguments = new_values({})};
  for (Argument& argument : arguments) {
    define(argument.name, new_values({argument.type}), where);
    parsed.argument_labels.push_back(std::move(argument.label));
  }
  parsed.arguments.count = static_cast<uint32_t>(arguments.size());
  while (!lexer.accept("}")) {
    if (lexer.sees("^")) throw unimplemented(lexer.location(), "no support for regions of several blocks");
    parsed.operations.push_back(operation());
  }
  for (; defined_.size() > outer_count; defined_.pop_back()) scope_.erase(defined_.back());
  --region_depth_;
  return parsed;
}

void OperationParser::region_list(Draft& op) {
  if (lexer.sees("(")) lexer.list("(", ")", [&] { op.regions.push_back(region()); });
}

Region OperationParser::region_applying(std::string_view name, ValueId model, const Location& where) {
  DeclaredType element = scalar_type(document.value_types[model]->array.element);
  element.quantization = document.value_types[model]->quantization;
  const DeclaredType* scalar = keep(std::move(element));
  const ValueRange arguments = new_values({scalar, scalar});
  const ValueRange result = new_values({scalar});
  return {arguments,
          {{.name = op_name(name),
            .operands = {arguments.first, arguments.first + 1},
            .results = result,
            .location = where},
           {.name = op_name("stablehlo.return"), .operands = {result.first}, .location = where}}};
}

void OperationParser::attributes(Draft& op) {
  if (!lexer.sees("{")) return;
  for (const NamedAttribute& entry : dictionary()) add_attribute(op.attributes, entry);
}

void OperationParser::function_type(Draft& op) {
  if (!lexer.sees("(")) throw lexer.unexpected("'('");
  check_types(op.operands, type_group(), op.location);
  lexer.expect("->");
  op.result_types = type_group();
}

void OperationParser::check_types(const std::vector<ValueId>& values, const DeclaredTypes& types,
                                  const Location& where) const {
  if (values.size() != types.size())
    throw invalid(where, "there are {} operands but {} types", values.size(), types.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const DeclaredType* defined = document.value_types[values[i]];
    if (!same(defined, types[i]))
      throw invalid(where, "operand {} is a {}, but is used as a {}", i, *defined, *types[i]);
  }
}

uint32_t OperationParser::op_name(std::string_view name) {
  const auto [entry, is_new] = op_names_.emplace(name, document.op_names.size());
  if (is_new) document.op_names.emplace_back(name);
  return entry->second;
}

ValueRange OperationParser::new_values(const DeclaredTypes& types) {
  const ValueRange range{static_cast<ValueId>(document.value_types.size()), static_cast<uint32_t>(types.size())};
  document.value_types.insert(document.value_types.end(), types.begin(), types.end());
  return range;
}

void OperationParser::define(std::string_view name, ValueRange values, const Location& where) {
  if (name.empty()) throw invalid(where, "the arguments of a region need names");
  if (!scope_.emplace(name, values).second) throw invalid(where, "%{} is defined twice", name);
  defined_.push_back(name);
}

Document read_text(std::string_view source, std::string_view file, int first_line) {
  Document document;
  document.module = OperationParser(document, source, file, first_line).module();
  return document;
}

}  // namespace rabbet::formats::mlir
