#include "codegen/c/print.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/arithmetic.h"
#include "base/error.h"
#include "codegen/c/instructions.h"
#include "codegen/c/liveness.h"

namespace rabbet::codegen::c {
namespace {

using kernel::Block;
using kernel::Instruction;

// For the stack estimate. kFrameBytes covers saved registers, padding and the helpers' temporaries. kSpillFactor scales
// the peak of live values, as compilers reorder instructions and share spill slots imperfectly.
constexpr int64_t kFrameBytes = 256, kSpillFactor = 2;

// The functions and data of a program, each printed on first use, and so before its users.
class Symbols {
 public:
  struct Function {
    std::string name;
    int64_t stack_bytes = 0;  // With its callees.
  };

  Symbols(const kernel::Program& program, std::string_view prefix, Helpers& helpers)
      : program(program), helpers(helpers), prefix_(prefix) {}

  const Function& function(int64_t number);

  std::string data(int64_t number) {
    std::string name = text("{}table_{}", prefix_, number);
    if (data_.insert(number).second) printed += '\n' + print_array(name, program.data[number]);
    return name;
  }

  const kernel::Program& program;
  Helpers& helpers;
  std::string printed;

 private:
  std::string_view prefix_;
  std::map<int64_t, Function> functions_;
  std::set<int64_t> data_;
};

class FunctionPrinter {
 public:
  FunctionPrinter(const kernel::Function& source, Symbols& symbols)
      : source_(source), symbols_(symbols), helpers_(symbols.helpers), live_(find_live(source)), values_(live_.size()) {
    for (const Block& block : source.blocks) {
      for (const Instruction* result : block.body) {
        if (result->opcode == Opcode::Result && live_[result->id]) yields_[result->operands[0]].push_back(result);
      }
    }
  }

  std::string print(const std::string& name) {
    const Block& entry = source_.blocks[0];
    std::vector<std::string> parameters;
    for (const Instruction* parameter : entry.parameters) {
      parameters.push_back(declare(*parameter));
      if (!live_[parameter->id]) line("(void){};", values_[parameter->id].text);
    }
    print(entry);
    if (!entry.results.empty()) line("return {};", bare(passed(entry.results[0])));
    return text("\nFUNCTION {} {}({}) {{\n{}{}}}\n", helpers_.type(passed_kind(source_.result_kind(), helpers_)), name,
                parameters.empty() ? "void" : join(parameters, ", "), slots_, body_);
  }

  int64_t stack_bytes() const {
    return kFrameBytes + slot_bytes_ + kSpillFactor * most_live_bytes(source_, live_) + callee_bytes_;
  }

 private:
  template <typename... Args>
  void line(std::string_view pattern, const Args&... arguments) {
    body_ += std::string(2 * depth_, ' ') + text(pattern, arguments...) + '\n';
  }

  void indented(FunctionRef<void()> print_lines) {
    ++depth_;
    print_lines();
    --depth_;
  }

  std::string new_name() { return text("v{}", names_++); }

  std::string declare(const Instruction& variable) {
    const Expression& x = values_[variable.id] = {new_name(), passed_kind(variable.kind, helpers_)};
    return text("{} {}", helpers_.type(x.kind), x.text);
  }

  Expression named(const Expression& x) {
    Expression variable = {new_name(), x.kind};
    line("const {} {} = {};", helpers_.type(x.kind), variable.text, bare(x));
    return variable;
  }

  Expression passed(const Instruction* value) {
    return resized(values_[value->id], passed_kind(value->kind, helpers_), helpers_);
  }

  void print(const Block& block) {
    for (const Instruction* instruction : block.body) {
      if (!live_[instruction->id] || instruction->opcode == Opcode::Result) continue;
      for (const Instruction* result : yields_[instruction]) line("{};", declare(*result));
      if (instruction->opcode == Opcode::Loop) {
        print_loop(*instruction);
      } else if (instruction->opcode == Opcode::If) {
        print_if(*instruction);
      } else {
        const Expression x = expression_of(*instruction);
        if (x.kind.scalar == Scalar::Void) line("{};", x.text);
        values_[instruction->id] = is_literal(*instruction) || x.kind.scalar == Scalar::Void ? x : named(x);
      }
    }
  }

  // Whether a value is printed inline at each use. A variable for a constant mask would be unused if a load folded it
  // in.
  static bool is_literal(const Instruction& x) {
    const auto is_constant = [](const Instruction* lane) { return lane->opcode == Opcode::Constant; };
    if (is_constant(&x)) return true;
    return x.opcode == Opcode::Pack && x.kind.scalar == Scalar::I1 && std::ranges::all_of(x.operands, is_constant);
  }

  // Assigns the results of `block`, from number `first` on, to the Result instructions of `owner`.
  void yield(const Instruction& owner, const Block& block, size_t first) {
    for (const Instruction* result : yields_[&owner])
      line("{} = {};", values_[result->id].text, bare(passed(block.results[first + result->immediate])));
  }

  void print_loop(const Instruction& loop) {
    const Block &head = *loop.blocks[0], &body = *loop.blocks[1];
    for (size_t i = 0; i < loop.operands.size(); ++i)
      line("{} = {};", declare(*head.parameters[i]), bare(passed(loop.operands[i])));
    line("for (;;) {{");
    indented([&] {
      print(head);
      yield(loop, head, 1);
      line("if (!{}) break;", values_[head.results[0]->id].text);
      print(body);
      // Loop-carried values are assigned in parallel, so one that feeds another is saved before it is overwritten.
      Expressions next;
      for (const Instruction* value : body.results)
        next.push_back(std::ranges::count(head.parameters, value) > 0 ? named(passed(value)) : passed(value));
      for (size_t i = 0; i < next.size(); ++i) line("{} = {};", values_[head.parameters[i]->id].text, bare(next[i]));
    });
    line("}}");
  }

  void print_if(const Instruction& choice) {
    const auto print_arm = [&](const Block& arm) {
      indented([&] {
        print(arm);
        yield(choice, arm, 0);
      });
    };
    line(choice.immediate != 0 ? "if (UNLIKELY({})) {{" : "if ({}) {{", values_[choice.operands[0]->id].text);
    print_arm(*choice.blocks[0]);
    if (!choice.blocks[1]->body.empty() || !yields_[&choice].empty()) line("}} else {{");
    print_arm(*choice.blocks[1]);
    line("}}");
  }

  std::string callee(int64_t number) {
    const Symbols::Function& function = symbols_.function(number);
    callee_bytes_ = std::max(callee_bytes_, function.stack_bytes);
    return function.name;
  }

  Expression call(const std::string& name, const Instruction& instruction) {
    std::vector<std::string> arguments;
    for (const Instruction* operand : instruction.operands) arguments.push_back(bare(passed(operand)));
    return {text("{}({})", name, join(arguments, ", ")), passed_kind(instruction.kind, helpers_)};
  }

  Expression stack_slot(int64_t bytes) {
    const std::string name = new_name();
    const int64_t words = std::max<int64_t>(ceil_divide(bytes, 8), 1);
    slots_ += text("  u64 {}[{}];\n", name, words);
    slot_bytes_ += 8 * words;
    return {"(ptr)" + name, {Scalar::Ptr}};
  }

  Expression expression_of(const Instruction& instruction) {
    switch (instruction.opcode) {
      case Opcode::Stack: return stack_slot(instruction.immediate);
      case Opcode::Data: return {"(ptr)" + symbols_.data(instruction.immediate), instruction.kind};
      case Opcode::FunctionAddress: return {"(ptr)" + callee(instruction.immediate), instruction.kind};
      case Opcode::Call: return call(callee(instruction.immediate), instruction);
      case Opcode::CallExternal: return call(symbols_.program.externals[instruction.immediate], instruction);
      default: {
        Expressions operands;
        for (const Instruction* operand : instruction.operands) operands.push_back(values_[operand->id]);
        return spell(instruction, operands, helpers_);
      }
    }
  }

  const kernel::Function& source_;
  Symbols& symbols_;
  Helpers& helpers_;
  std::vector<bool> live_;
  Expressions values_;
  std::map<const Instruction*, std::vector<const Instruction*>> yields_;  // The Results of each Loop and If.
  std::string slots_, body_;
  size_t depth_ = 1;
  int names_ = 0;
  int64_t slot_bytes_ = 0, callee_bytes_ = 0;
};

const Symbols::Function& Symbols::function(int64_t number) {
  if (const auto found = functions_.find(number); found != functions_.end()) return found->second;
  const kernel::Function& source = *program.functions[number];
  std::string name = text("{}{}", prefix_, source.name);
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  FunctionPrinter printer(source, *this);
  const std::string definition = printer.print(name);
  printed += definition;
  return functions_[number] = {name, printer.stack_bytes()};
}

}  // namespace

Printed print(const kernel::Program& program, const std::string& entry, std::string_view prefix, Helpers& helpers) {
  Symbols symbols(program, prefix, helpers);
  const int64_t stack_bytes = symbols.function(program.find_function(entry)).stack_bytes;
  return {std::move(symbols.printed), stack_bytes};
}

std::string print_array(std::string_view name, std::string_view bytes) {
  constexpr size_t kWord = sizeof(uint32_t), kLine = 8 * kWord;
  std::string words;
  for (size_t at = 0; at == 0 || at < bytes.size(); at += kWord) {
    uint32_t word = 0;
    bytes.copy(reinterpret_cast<char*>(&word), kWord, at);
    words += text("{}{:#010x},", at % kLine == 0 ? "\n  " : " ", word);
  }
  return text("static const u32 {}[] ALIGNED = {{{}\n}};\n", name, words);
}

}  // namespace rabbet::codegen::c
