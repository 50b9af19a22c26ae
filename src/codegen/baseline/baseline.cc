// The baseline generator's control flow and calls.
//
// A function with a plain signature follows the System V convention. Any other is given, in rdi, the address of its
// arguments' slots end to end, and leaves its result at that address.

#include "codegen/baseline/baseline.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "codegen/baseline/assembler.h"
#include "codegen/baseline/frame.h"
#include "codegen/baseline/object.h"

namespace rabbet::codegen::baseline {
namespace {

using namespace Xbyak::util;
using kernel::Block;
using kernel::Kind;

constexpr std::array kArgumentRegisters = {rdi, rsi, rdx, rcx, r8, r9};
constexpr std::array kSavedRegisters = {rbp, rbx, r12, r13, r14, r15};
// Arguments on the stack lie above the saved registers and the return address.
constexpr int kSavedBytes = 8 * (kSavedRegisters.size() + 1);

// Whether a value of this kind is passed in a general register, with no need to extend it.
bool is_plain_argument(Kind kind) {
  return kind.lanes == 1 && !is_float(kind.scalar) && (bit_width(kind.scalar) >= 32 || kind.scalar == Scalar::Void);
}

// Whether `load` is of one scalar, which only `next` uses, to fill a vector. That takes one instruction.
bool loads_splat(const Instruction& load, const Instruction& next, const Frame& frame) {
  return load.opcode == Opcode::Load && next.opcode == Opcode::Splat && frame.dies_at(&load, next) &&
         load.operands.size() == 2 && bit_width(load.kind.scalar) >= 32;
}

bool has_loop(const Block* block) {
  return block != nullptr && std::ranges::any_of(block->body, [](const Instruction* instruction) {
           return instruction->opcode == Opcode::Loop || std::ranges::any_of(instruction->blocks, has_loop);
         });
}

// What the functions of one object share.
struct Module {
  const kernel::Program& program;
  Assembler assembler;
  Object object;
  std::map<int64_t, Xbyak::Label, std::greater<>> private_functions;
};

class FunctionEmitter {
 public:
  FunctionEmitter(const kernel::Function& function, Module& module)
      : function_(function),
        module_(module),
        a_(module.assembler),
        frame_(function),
        is_plain_(has_plain_signature(function)) {}

  void run() {
    const Block& entry = function_.blocks[0];
    const size_t start = a_.getSize();
    for (const Reg64& saved : kSavedRegisters) a_.push(saved);
    a_.mov(r12, rsp);
    a_.sub(rsp, INT32_MAX);  // The frame's size is written over this.
    const size_t frame_size_field = a_.getSize() - 4;
    a_.and_(rsp, -kLine);
    a_.mov(rbp, rsp);
    a_.point_to_constants();

    const Value area = frame_.fresh({Scalar::Ptr});
    if (!is_plain_) a_.write_lane(area, 0, rdi);
    is_plain_ ? take_words(entry.parameters) : take_slots(entry.parameters);
    emit(entry);
    if (!entry.results.empty())
      is_plain_ ? a_.read_lane(rax, frame_[entry.results[0]], 0) : give_slot(area, frame_[entry.results[0]]);

    a_.discard({0, frame_.bytes()});
    a_.place(exit_);
    a_.vzeroupper();
    a_.mov(rsp, r12);
    for (const Reg64& saved : std::views::reverse(kSavedRegisters)) a_.pop(saved);
    a_.ret();
    a_.rewrite(frame_size_field, frame_.bytes(), 4);
    module_.object.functions.push_back({is_plain_ ? function_.name : "", start, a_.getSize() - start,
                                        frame_.bytes() + kSavedBytes + kLine + most_pushed_bytes_});
  }

 private:
  void take_words(std::span<Instruction* const> parameters) {
    for (const Instruction* parameter : parameters) {
      const int64_t on_stack = parameter->immediate - std::ssize(kArgumentRegisters);
      if (on_stack >= 0) a_.mov(rax, qword[r12 + kSavedBytes + 8 * on_stack]);
      // These go straight to the frame, as the cache would overwrite the later arguments' registers.
      const Value value = frame_[parameter] = frame_.fresh(parameter->kind);
      a_.mov(qword[a_.address_of(value, 0)], on_stack >= 0 ? rax : kArgumentRegisters[parameter->immediate]);
    }
  }

  void take_slots(std::span<Instruction* const> parameters) {
    int offset = 0;
    for (const Instruction* parameter : parameters) {
      const Value value = frame_.define(*parameter);
      offset = static_cast<int>(round_up(offset, value.alignment()));
      a_.for_each_group(value.kind.lanes, value.width(), [&](Group group) {
        const Xmm x = a_.vacant(value, group);
        a_.load_bytes(x, rdi + offset + group.first * value.width(), Assembler::bytes_of(value, group));
        a_.write(value, group, x);
      });
      offset += value.room();
    }
  }

  void give_slot(const Value& area, const Value& result) {
    a_.read_lane(rdi, area, 0);
    a_.for_each_group(result.kind.lanes, result.width(), [&](Group group) {
      a_.store_bytes(rdi + group.first * result.width(), a_.read(result, group), Assembler::bytes_of(result, group));
    });
  }

  std::vector<Value> values_of(std::span<Instruction* const> instructions) {
    std::vector<Value> values;
    values.reserve(instructions.size());
    for (const Instruction* instruction : instructions) values.push_back(frame_[instruction]);
    return values;
  }

  void emit(const Block& block) {
    // What the latest Loop, If or Flushed yields, for the Result instructions that follow it.
    std::vector<Value> yielded;
    for (auto next = block.body.begin(); next != block.body.end();) {
      const Instruction* instruction = *next++;
      a_.unlock();
      switch (instruction->opcode) {
        case Opcode::Loop: yielded = emit_loop(*instruction); break;
        case Opcode::If: yielded = emit_if(*instruction); break;
        case Opcode::Flushed: yielded = emit_flushed(*instruction); break;
        case Opcode::Result: frame_[instruction] = yielded[instruction->immediate]; break;
        case Opcode::Constant: {
          const int unused = 64 - bit_width(instruction->kind.scalar);
          frame_[instruction] = {instruction->kind, 0, true, instruction->immediate << unused >> unused};
          break;
        }
        case Opcode::Epoch: break;
        default: {
          const bool is_fused = next != block.body.end() && loads_splat(*instruction, **next, frame_);
          operands_.clear();
          for (const Instruction* operand : instruction->operands) operands_.push_back(frame_[operand]);
          emit({*instruction, frame_.define(is_fused ? **next++ : *instruction), operands_});
        }
      }
      frame_.release_operands(*instruction, a_);
    }
  }

  void emit(const Operation& operation) {
    const Instruction& instruction = operation.instruction;
    const kernel::Program& program = module_.program;
    switch (instruction.opcode) {
      case Opcode::Bail: return emit_bail(operation.operands[0]);
      case Opcode::CallExternal: return call_plain(program.externals[instruction.immediate], operation);
      case Opcode::Call: {
        const kernel::Function& callee = *program.functions[instruction.immediate];
        return has_plain_signature(callee) ? call_plain(callee.name, operation) : call_private(operation);
      }
      case Opcode::Stack: a_.lea(rax, ptr[rbp + frame_.reserve(instruction.immediate, kLine)]); break;
      case Opcode::Data: a_.lea(rax, ptr[a_.constant(program.data[instruction.immediate])]); break;
      case Opcode::FunctionAddress:
        a_.lea(rax, ptr[rip + 0]);
        refer_to(program.functions[instruction.immediate]->name);
        break;
      default:
        if (emit_access(a_, operation) || emit_move(a_, operation) || emit_in_vectors(a_, operation) ||
            emit_in_lanes(a_, operation))
          return;
        throw bug("the baseline compiler has no {}", instruction.opcode);
    }
    a_.write_lane(operation.result, 0, rax);
  }

  void jump_unless(const Value& condition, const Xbyak::Label& target) {
    const Reg64 word = a_.lane_of(condition, 0, rax);
    a_.test(word, word);
    a_.prepare_to_jump();
    a_.jz(target);
  }

  std::vector<Value> emit_loop(const Instruction& loop) {
    const Block &head = *loop.blocks[0], &body = *loop.blocks[1];
    const int first_carried = frame_.bytes();
    const bool is_innermost = !has_loop(&head) && !has_loop(&body);
    for (size_t i = 0; i < loop.operands.size(); ++i) {
      const Value carry = frame_[head.parameters[i]] = frame_.fresh(head.parameters[i]->kind);
      if (is_innermost) a_.give_homes(carry);
      a_.copy(carry, frame_[loop.operands[i]]);
    }
    const int end_of_carried = frame_.bytes();
    Xbyak::Label top, after;
    a_.place(top);
    emit(head);
    jump_unless(frame_[head.results[0]], after);
    emit(body);

    // This is a parallel move: one carry's next value may be another's current one, and is then saved first.
    std::vector<Value> next = values_of(body.results);
    for (size_t i = 0; i < next.size(); ++i) {
      const Value current = next[i];
      const bool is_carry = !current.is_constant && current.offset >= first_carried && current.offset < end_of_carried;
      if (is_carry && !current.shares_slot(frame_[head.parameters[i]]))
        a_.copy(next[i] = frame_.fresh(current.kind), current);
    }
    for (size_t i = 0; i < next.size(); ++i) a_.copy(frame_[head.parameters[i]], next[i]);
    a_.prepare_to_jump();
    a_.jmp(top);
    a_.place(after);
    a_.end_homes();
    return values_of(std::span(head.results).subspan(1));
  }

  std::vector<Value> emit_if(const Instruction& choice) {
    std::vector<Value> merged;
    for (const Instruction* value : choice.blocks[0]->results) merged.push_back(frame_.fresh(value->kind));
    const auto emit_arm = [&](const Block& arm) {
      emit(arm);
      for (size_t i = 0; i < merged.size(); ++i) a_.copy(merged[i], frame_[arm.results[i]]);
    };
    Xbyak::Label second, after;
    jump_unless(frame_[choice.operands[0]], second);
    emit_arm(*choice.blocks[0]);
    a_.prepare_to_jump();
    a_.jmp(after);
    a_.place(second);
    emit_arm(*choice.blocks[1]);
    a_.place(after);
    return merged;
  }

  std::vector<Value> emit_flushed(const Instruction& region) {
    constexpr uint32_t kFlushInputsAndResults = 0x8040;
    const int outer = frame_.reserve(8, 4), flushing = outer + 4;
    a_.vstmxcsr(ptr[rbp + outer]);
    a_.vstmxcsr(ptr[rbp + flushing]);
    a_.or_(dword[rbp + flushing], kFlushInputsAndResults);
    a_.vldmxcsr(ptr[rbp + flushing]);
    outer_mode_ = outer;
    emit(*region.blocks[0]);
    outer_mode_ = -1;
    a_.vldmxcsr(ptr[rbp + outer]);
    return values_of(region.blocks[0]->results);
  }

  void emit_bail(const Value& status) {
    Xbyak::Label past;
    a_.read_lane(rax, status, 0);
    a_.test(eax, eax);
    a_.jz(past);
    if (outer_mode_ >= 0) a_.vldmxcsr(ptr[rbp + outer_mode_]);
    a_.jmp(exit_);
    a_.L(past);
  }

  void refer_to(std::string_view symbol) { module_.object.references.push_back({a_.getSize() - 4, symbol}); }

  void call_plain(std::string_view symbol, const Operation& call) {
    const int on_stack = static_cast<int>(std::ssize(call.operands) - std::ssize(kArgumentRegisters));
    const auto pushed_bytes = static_cast<int>(round_up(8 * int64_t{std::max(on_stack, 0)}, 16));
    most_pushed_bytes_ = std::max(most_pushed_bytes_, pushed_bytes);
    a_.forget_registers();
    if (pushed_bytes > 0) a_.sub(rsp, pushed_bytes);
    for (size_t i = 0; i < call.operands.size(); ++i) {
      a_.read_lane(i < kArgumentRegisters.size() ? kArgumentRegisters[i] : rax, call.operands[i], 0);
      if (i >= kArgumentRegisters.size()) a_.mov(qword[rsp + 8 * (i - kArgumentRegisters.size())], rax);
    }
    a_.vzeroupper();
    // Xbyak cannot call a symbol, so the instruction is written as bytes.
    constexpr int kCallOpcode = 0xE8;
    a_.db(kCallOpcode);
    a_.dd(0);
    refer_to(symbol);
    if (pushed_bytes > 0) a_.add(rsp, pushed_bytes);
    if (call.result.kind.scalar != Scalar::Void) a_.write_lane(call.result, 0, rax);
  }

  void call_private(const Operation& call) {
    const int area = frame_.reserve(0, kLine);
    for (const Value& argument : call.operands) a_.copy(frame_.fresh(argument.kind), argument);
    frame_.reserve(std::max(area + call.result.room() - frame_.bytes(), 0), 1);
    a_.lea(rdi, ptr[rbp + area]);
    a_.forget_registers();
    a_.call(module_.private_functions[call.instruction.immediate]);
    if (call.result.kind.scalar != Scalar::Void) a_.copy(call.result, {call.result.kind, area});
  }

  const kernel::Function& function_;
  Module& module_;
  Assembler& a_;
  Frame frame_;
  const bool is_plain_;
  std::vector<Value> operands_;  // Those of the current operation.
  Xbyak::Label exit_;
  int outer_mode_ = -1;  // Inside a Flushed, where in the frame the float mode from before it is kept.
  int most_pushed_bytes_ = 0;
};

}  // namespace

bool serves(const Machine& machine) {
  return machine.is_x86() && std::ranges::all_of(std::array{"avx2", "fma", "f16c", "bmi2", "lzcnt", "popcnt"},
                                                 [&](const char* feature) { return machine.has(feature); });
}

bool has_plain_signature(const kernel::Function& function) {
  return is_plain_argument(function.result_kind()) &&
         std::ranges::all_of(function.blocks[0].parameters, &is_plain_argument, &Instruction::kind);
}

bool can_compile(const kernel::Function& function, const Machine& machine) {
  const auto has_template = [&](const Instruction* instruction) {
    const Opcode opcode = instruction->opcode;
    if (opcode == Opcode::CallExternal)
      return is_plain_argument(instruction->kind) &&
             std::ranges::all_of(instruction->operands, &is_plain_argument, &Instruction::kind);
    if (opcode == Opcode::DotAccumulate) return has_dot_template(*instruction, machine);
    return opcode < Opcode::TileConfigure || opcode > Opcode::Atomic;
  };
  return std::ranges::all_of(function.blocks,
                             [&](const Block& block) { return std::ranges::all_of(block.body, has_template); });
}

std::string compile(const kernel::Program& program, std::span<const int> functions, const Machine& machine) {
  Module module = {program, Assembler(machine)};
  for (const int number : functions) FunctionEmitter(*program.functions[number], module).run();
  // A callee has a lower number than its callers, and the map is in descending order. So this loop also reaches the
  // functions that are added to the map while it runs.
  for (auto& [number, label] : module.private_functions) {
    module.assembler.L(label);
    FunctionEmitter(*program.functions[number], module).run();
  }
  return module.object.write(module.assembler.finish());
}

}  // namespace rabbet::codegen::baseline
