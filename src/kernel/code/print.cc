#include <iterator>

#include "base/text.h"
#include "kernel/code/fold.h"
#include "kernel/code/program.h"

namespace rabbet::kernel {
namespace {

// clang-format off
constexpr const char* kOpcodeNames[] = {
    "constant", "parameter",
    "add", "sub", "mul", "div", "rem", "neg", "abs", "min", "max", "eq", "ne", "lt", "le",
    "udiv", "urem", "umin", "umax", "ult", "ule", "and", "or", "xor", "shl", "lshr", "ashr", "clz", "popcnt",
    "fma", "sqrt", "floor", "ceil", "trunc", "round_even", "select",
    "bitcast", "truncate", "sign_extend", "zero_extend", "float_resize",
    "signed_to_float", "unsigned_to_float", "float_to_signed", "float_to_unsigned",
    "splat", "pack", "extract", "shuffle", "look_up", "any", "opaque", "dot_accumulate",
    "offset", "stack", "data", "function_address",
    "epoch", "load", "gather", "store", "scatter", "poll", "prefetch",
    "tile_configure", "tile_release", "tile_zero", "tile_load", "tile_store", "tile_multiply",
    "thread_number", "block_number", "shared", "barrier", "exchange", "atomic",
    "call", "call_external", "bail", "loop", "if", "flushed", "result",
};
// clang-format on
static_assert(std::size(kOpcodeNames) == static_cast<size_t>(Opcode::Result) + 1);

std::string constant_text(const Instruction& constant) {
  const Scalar scalar = constant.kind.scalar;
  if (scalar == Scalar::I1) return constant.immediate ? "true" : "false";
  if (scalar == Scalar::F32) return text("{}", static_cast<float>(decode_float(scalar, constant.immediate)));
  if (is_float(scalar)) return text("{}", decode_float(scalar, constant.immediate));
  return text("{}", sign_extend(scalar, constant.immediate));
}

// Values are numbered in the order that they are printed, and constants are written where they are used.
class Printer {
 public:
  Printer(const Function& function, const Program* program)
      : program_(program), numbers_(function.instructions.size(), -1) {
    const Block& entry = function.blocks[0];
    out_ = text("{}function {}({}) ", function.cold ? "cold " : "", function.name, parameters(entry));
    print(entry, "return", "");
    out_ += '\n';
  }

  std::string take() { return std::move(out_); }

 private:
  std::string name(const Instruction& value) {
    if (value.opcode == Opcode::Constant) return constant_text(value);
    if (numbers_[value.id] < 0) numbers_[value.id] = next_number_++;
    return text("%{}", numbers_[value.id]);
  }

  std::string names(const std::vector<Instruction*>& values) {
    std::string list;
    for (const Instruction* value : values) list += (list.empty() ? " " : ", ") + name(*value);
    return list;
  }

  std::string parameters(const Block& block) {
    std::vector<std::string> list;
    for (const Instruction* parameter : block.parameters) {
      list.push_back(text("{}: {}", name(*parameter), parameter->kind));
    }
    return join(list, ", ");
  }

  std::string attribute(const Instruction& instruction) const {
    const int64_t immediate = instruction.immediate;
    switch (instruction.opcode) {
      case Opcode::Shuffle: return text(" [{}]", join(instruction.pattern));
      case Opcode::Load:
      case Opcode::Store:
      case Opcode::Prefetch: return immediate == 0 ? "" : text(" [{:+}]", immediate);
      case Opcode::Call:
      case Opcode::FunctionAddress:
        return program_ ? " @" + program_->functions[immediate]->name : text(" @{}", immediate);
      case Opcode::CallExternal: return program_ ? " @" + program_->externals[immediate] : text(" @{}", immediate);
      case Opcode::TileZero:
      case Opcode::TileLoad:
      case Opcode::TileStore:
      case Opcode::TileMultiply: return text(" [tiles {}]", join(instruction.pattern));
      case Opcode::Atomic: return text(" [{}]", static_cast<Opcode>(immediate));
      case Opcode::Extract:
      case Opcode::Stack:
      case Opcode::Data:
      case Opcode::Result: return text(" [{}]", immediate);
      default: return "";
    }
  }

  void print(const Instruction& instruction, const std::string& indent) {
    const Opcode opcode = instruction.opcode;
    const bool has_value = instruction.kind.scalar != Scalar::Void;
    out_ += indent;
    if (has_value || instruction.blocks[0] || opcode == Opcode::Epoch) out_ += name(instruction) + " = ";
    out_ += to_string(opcode);
    if (has_value) out_ += text(".{}", instruction.kind);
    out_ += names(instruction.operands) + attribute(instruction);
    if (instruction.blocks[0]) {
      const bool is_loop = opcode == Opcode::Loop;
      out_ += is_loop ? text(" as ({}) ", parameters(*instruction.blocks[0])) : " ";
      print(*instruction.blocks[0], is_loop ? "while" : "yield", indent);
      if (instruction.blocks[1]) {
        out_ += is_loop ? " then " : " else ";
        print(*instruction.blocks[1], is_loop ? "next" : "yield", indent);
      }
    }
    out_ += '\n';
  }

  void print(const Block& block, std::string_view ending, const std::string& indent) {
    const std::string inner = indent + "  ";
    out_ += "{\n";
    for (const Instruction* instruction : block.body) {
      if (instruction->opcode != Opcode::Constant) print(*instruction, inner);
    }
    if (!block.results.empty()) out_ += text("{}{}{}\n", inner, ending, names(block.results));
    out_ += indent + "}";
  }

  const Program* program_;
  std::vector<int> numbers_;
  int next_number_ = 0;
  std::string out_;
};

}  // namespace

std::string to_string(Scalar scalar) {
  constexpr const char* kNames[] = {"void", "i1", "i8", "i16", "i32", "i64", "f16", "f32", "f64", "ptr"};
  return kNames[static_cast<int>(scalar)];
}

std::string to_string(Kind kind) {
  return kind.lanes == 1 ? to_string(kind.scalar) : text("{}x{}", kind.scalar, kind.lanes);
}

std::string to_string(Opcode opcode) { return kOpcodeNames[static_cast<int>(opcode)]; }

std::string to_string(const Function& function) { return Printer(function, nullptr).take(); }

std::string to_string(const Program& program) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < program.data.size(); ++i) {
    parts.push_back(text("data [{}]: {} bytes\n", i, program.data[i].size()));
  }
  for (const auto& function : program.functions) parts.push_back(Printer(*function, &program).take());
  return join(parts, "\n");
}

}  // namespace rabbet::kernel
