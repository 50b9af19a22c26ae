// A recursive-descent parser for the modules, computations and instructions of HLO text. For example,
//
//   ENTRY main {
//     x = f32[2,3] parameter(0)
//     ROOT y = f32[3,2] transpose(x), dimensions={1,0}
//   }
//
// becomes a Syntax with one computation of two instructions. The second has the opcode "transpose", the operands {0}
// and the attribute "dimensions". Names are resolved to indices here, and types are checked later, by import.cc.

#include "formats/hlo/parse.h"

#include "formats/hlo/import.h"
#include "formats/hlo/item.h"
#include "formats/hlo/parse_arrays.h"
#include "formats/hlo/parse_attributes.h"
#include "formats/hlo/word_table.h"

namespace rabbet::formats {
namespace hlo {
namespace {

// The nesting limit for instructions written inline as operands, and computations written inline as attributes.
constexpr int kMaxInlineDepth = 64;
constexpr size_t kUsualOperands = 3;

using Names = WordTable<int64_t>;

// A computation that is being parsed.
struct Scope {
  Computation computation;
  Names instructions;
  int depth = 0;
};

struct Name {
  Lexer start;
  std::string_view word;
};

void define(Names& names, const Name& name, int64_t index) {
  if (!names.add(name.word, index)) throw invalid(name.start.location(), "'{}' is already defined", name.word);
}

int64_t resolve(const Names& names, const Name& name, std::string_view kind) {
  if (const int64_t* index = names.find(name.word)) return *index;
  throw invalid(name.start.location(), "no {} before this is named '{}'", kind, name.word);
}

std::string op_name_in(const AttributeList& attributes) {
  const auto* metadata = find_attribute<Dictionary>(attributes, "metadata");
  const std::string* name = metadata != nullptr ? look_up(*metadata, "op_name") : nullptr;
  return name != nullptr ? *name : "";
}

class Parser {
 public:
  Parser(std::string_view source, std::string_view file, const ConstantMaker& make_up_constant)
      : lexer_(source, file), make_up_constant_(make_up_constant) {}

  Syntax parse() && {
    syntax_.location = lexer_.location();
    if (lexer_.accept_word("HloModule")) {
      syntax_.name = lexer_.name();
      lexer_.accept(":");
      syntax_.attributes = parse_plain_attributes();
    }
    skip_stack_frames();
    std::optional<int64_t> entry;
    do {
      if (lexer_.sees_word("ENTRY") && entry) throw invalid(lexer_.location(), "there is already an ENTRY");
      const bool is_entry = lexer_.accept_word("ENTRY");
      const int64_t computation = parse_computation();
      if (is_entry) entry = computation;
    } while (!lexer_.at_end());
    syntax_.entry = entry.value_or(std::ssize(syntax_.computations) - 1);
    if (syntax_.name.empty()) syntax_.name = syntax_.computations[syntax_.entry].name;
    return std::move(syntax_);
  }

 private:
  AttributeList parse_plain_attributes() {
    return parse_attributes(lexer_, [&]() -> int64_t { throw invalid(lexer_.location(), "only an op can call"); });
  }

  void skip_stack_frames() {
    for (const std::string_view table : {"FileNames", "FunctionNames", "FileLocations", "StackFrames"}) {
      if (!lexer_.accept_word(table)) continue;
      while (lexer_.sees_digit()) {
        lexer_.integer();
        lexer_.raw_value();
      }
    }
  }

  // A signature such as "(x: f32[2]) -> f32[2]" is skipped, as it only repeats what the instructions say.
  void skip_signature() {
    lexer_.list("(", ")", [&] {
      lexer_.name();
      lexer_.accept(":");
      shapes_.parse(lexer_);
    });
    lexer_.expect("->");
    shapes_.parse(lexer_);
  }

  Name parse_name() { return {.start = lexer_, .word = lexer_.name()}; }

  int64_t parse_computation() {
    const Name name = parse_name();
    if (lexer_.sees("(")) skip_signature();
    const int64_t index = parse_body(name.word, 0);
    parse_plain_attributes();
    define(computations_, name, index);
    return index;
  }

  int64_t parse_body(std::string_view name, int depth) {
    Scope scope = {.computation = {.name = std::string(name)}, .depth = depth};
    std::optional<int64_t> root;
    lexer_.expect("{");
    do {
      if (lexer_.sees_word("ROOT") && root) throw invalid(lexer_.location(), "there is already a ROOT");
      const bool is_root = lexer_.accept_word("ROOT");
      const Name given = parse_name();
      lexer_.expect("=");
      const int64_t index = parse_instruction(scope, given.start, /*is_operand=*/false);
      scope.computation.instructions[index].name = given.word;
      define(scope.instructions, given, index);
      if (is_root) root = index;
    } while (!lexer_.accept("}"));
    scope.computation.root = root.value_or(std::ssize(scope.computation.instructions) - 1);
    syntax_.computations.push_back(std::move(scope.computation));
    return std::ssize(syntax_.computations) - 1;
  }

  int64_t parse_callee(Scope& scope) {
    const int64_t callee =
        lexer_.sees("{") ? parse_body("", scope.depth) : resolve(computations_, parse_name(), "computation");
    return scope.computation.callees.emplace_back(callee);
  }

  // Newer releases of XLA write a get-tuple-element inline, as in "%pair#1". This adds an instruction for each "#".
  int64_t parse_members(Scope& scope, int64_t tuple) {
    std::vector<Instruction>& instructions = scope.computation.instructions;
    while (lexer_.sees("#")) {
      Instruction member = {.opcode = "get-tuple-element", .operands = {tuple}, .location = lexer_.location()};
      lexer_.expect("#");
      const int64_t index = lexer_.integer();
      member.attributes = {{"index", index}};
      // The member's shape is recorded, as a bitcast of it needs its layout.
      const ShapePtr& whole = instructions[tuple].shape;
      if (whole && index >= 0 && index < std::ssize(whole->members)) member.shape = {whole, &whole->members[index]};
      tuple = std::ssize(instructions);
      instructions.push_back(std::move(member));
    }
    return tuple;
  }

  // Parses an operand: a name or an inline instruction, optionally preceded by a shape.
  int64_t parse_operand(Scope& scope) {
    const Lexer start = lexer_;
    if (sees_shape(lexer_)) shapes_.parse(lexer_);
    const Name name = parse_name();
    if (!lexer_.sees("(")) return parse_members(scope, resolve(scope.instructions, name, "instruction"));
    lexer_ = start;
    return parse_instruction(scope, start, /*is_operand=*/true);
  }

  void parse_arguments(Scope& scope, Instruction& instruction) {
    if (instruction.opcode != "parameter" && instruction.opcode != "constant") {
      instruction.operands.reserve(kUsualOperands);
      return lexer_.list("(", ")", [&] { instruction.operands.push_back(parse_operand(scope)); });
    }
    if (!instruction.shape) throw invalid(lexer_.location(), "a {} needs a shape", instruction.opcode);
    lexer_.expect("(");
    if (instruction.opcode == "parameter") {
      instruction.parameter_number = lexer_.integer();
    } else {
      parse_literals(lexer_, *instruction.shape, make_up_constant_, instruction.literals);
    }
    lexer_.expect(")");
  }

  // Parses what follows the equals sign. An inline operand cannot have attributes, as a comma starts the next operand.
  int64_t parse_instruction(Scope& scope, const Lexer& start, bool is_operand) {
    if (++scope.depth > kMaxInlineDepth) {
      throw invalid(start.location(), "instructions may nest at most {} deep", kMaxInlineDepth);
    }
    Instruction instruction;
    if (sees_shape(lexer_)) instruction.shape = shapes_.parse(lexer_);
    instruction.opcode = lexer_.word("an opcode");
    parse_arguments(scope, instruction);
    if (!is_operand) instruction.attributes = parse_attributes(lexer_, [&] { return parse_callee(scope); });
    instruction.location = start.location(op_name_in(instruction.attributes));
    --scope.depth;
    scope.computation.instructions.push_back(std::move(instruction));
    return std::ssize(scope.computation.instructions) - 1;
  }

  Lexer lexer_;
  const ConstantMaker& make_up_constant_;
  Syntax syntax_;
  Names computations_;
  KnownShapes shapes_;
};

}  // namespace

Syntax parse_module(std::string_view text, std::string_view file, const ConstantMaker& make_up_constant) {
  return Parser(text, file, make_up_constant).parse();
}

}  // namespace hlo

Module read_hlo_text(std::string_view text, std::string_view file, const ConstantMaker& make_up_constant) {
  return hlo::import_module(hlo::parse_module(text, file, make_up_constant)).module;
}

std::vector<Type> read_hlo_shape(std::string_view text) {
  hlo::Lexer lexer(text, "");
  const hlo::Shape shape = hlo::parse_shape(lexer);
  if (!lexer.at_end()) throw lexer.unexpected("the end of the shape");
  std::vector<Type> types;
  for (const hlo::Shape* array : hlo::arrays_of({&shape, 1})) types.push_back(array->array);
  return types;
}

}  // namespace rabbet::formats
