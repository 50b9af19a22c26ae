#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "base/arithmetic.h"
#include "codegen/baseline/assembler.h"

namespace rabbet::codegen::baseline {

// Gives each value its slot in the stack frame. A value that is used only by instructions of its own block frees its
// slot after its last use.
class Frame {
 public:
  explicit Frame(const kernel::Function& function)
      : values_(function.instructions.size()), last_users_(function.instructions.size()) {
    find_last_users(function.blocks[0]);
  }

  int bytes() const { return bytes_; }
  Value& operator[](const Instruction* instruction) { return values_[instruction->id]; }

  int reserve(int64_t bytes, int alignment) {
    const auto offset = static_cast<int>(round_up(bytes_, alignment));
    bytes_ = offset + static_cast<int>(bytes);
    return offset;
  }

  // A value in a slot that has never been used.
  Value fresh(kernel::Kind kind) {
    const int room = Value{kind}.room();
    return {kind, reserve(room, std::min(room, kVectorBytes))};
  }

  Value define(const Instruction& instruction) {
    Value& value = (*this)[&instruction] = {instruction.kind};
    if (instruction.kind.scalar == Scalar::Void) return value;
    std::vector<int>& free = free_[value.room()];
    if (free.empty()) return value = fresh(instruction.kind);
    value.offset = free.back();
    free.pop_back();
    return value;
  }

  void release_operands(const Instruction& user, Assembler& assembler) {
    for (const Instruction* operand : user.operands) {
      const Opcode opcode = operand->opcode;
      const bool owns_slot = opcode != Opcode::Constant && opcode != Opcode::Parameter && opcode != Opcode::Result &&
                             operand->kind.scalar != Scalar::Void;
      if (!owns_slot || last_users_[operand->id] != &user) continue;
      last_users_[operand->id] = nullptr;
      const Value& value = values_[operand->id];
      assembler.discard(value.offset, value.room());
      free_[value.room()].push_back(value.offset);
    }
  }

 private:
  // A value that is used outside its own block, or as a result, is marked as its own last user, and so is never freed.
  void find_last_users(const kernel::Block& block) {
    for (const Instruction* user : block.body) {
      for (const Instruction* operand : user->operands) {
        const Instruction*& last = last_users_[operand->id];
        last = operand->parent == &block && last != operand ? user : operand;
      }
      for (const kernel::Block* inner : user->blocks) {
        if (inner != nullptr) find_last_users(*inner);
      }
    }
    for (const Instruction* result : block.results) last_users_[result->id] = result;
  }

  std::vector<Value> values_;
  std::vector<const Instruction*> last_users_;
  std::map<int, std::vector<int>> free_;  // The offsets of slots, by their size.
  int bytes_ = 0;
};

}  // namespace rabbet::codegen::baseline
