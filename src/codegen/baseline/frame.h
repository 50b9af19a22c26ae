#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "base/arithmetic.h"
#include "codegen/baseline/assembler.h"

namespace rabbet::codegen::baseline {

// Gives each value its slot in the stack frame. A value that is used only by instructions of its own block frees its
// slot after its last use.
class Frame {
 public:
  explicit Frame(const kernel::Function& function)
      : values_(function.instructions.size()),
        last_users_(function.instructions.size()),
        owns_slot_(function.instructions.size()) {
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
    const Value model = {kind};
    return {kind, reserve(model.room(), model.alignment())};
  }

  bool dies_at(const Instruction* operand, const Instruction& user) const { return last_users_[operand->id] == &user; }

  // A sum takes over the slot of the total that it adds to, if that dies. A loop's running total thus stays in the
  // slot, and the register, of its carry.
  Value define(const Instruction& instruction) {
    Value& value = (*this)[&instruction] = {instruction.kind};
    if (instruction.kind.scalar == Scalar::Void) return value;
    if (const Instruction* total = total_of(instruction)) {
      last_users_[total->id] = nullptr;
      owns_slot_[instruction.id] = owns_slot_[total->id];
      return value = (*this)[total];
    }
    owns_slot_[instruction.id] = true;
    std::vector<int>& free = free_[value.room()];
    if (free.empty()) return value = fresh(instruction.kind);
    value.offset = free.back();
    free.pop_back();
    return value;
  }

  void release_operands(const Instruction& user, Assembler& assembler) {
    for (const Instruction* operand : user.operands) {
      if (!owns_slot_[operand->id] || !dies_at(operand, user)) continue;
      last_users_[operand->id] = nullptr;
      const Value& value = values_[operand->id];
      assembler.discard({value.offset, value.room()});
      free_[value.room()].push_back(value.offset);
    }
  }

 private:
  const Instruction* total_of(const Instruction& sum) const {
    const auto may_replace = [&](size_t i) {
      const Instruction* operand = sum.operands[i];
      return dies_at(operand, sum) && operand->opcode != Opcode::Constant && operand->opcode != Opcode::Result;
    };
    switch (sum.opcode) {
      case Opcode::Fma: return may_replace(2) ? sum.operands[2] : nullptr;
      case Opcode::Add:
        // Of two that die, a carry is preferred.
        if (may_replace(1) && (!may_replace(0) || !owns_slot_[sum.operands[1]->id])) return sum.operands[1];
        [[fallthrough]];
      case Opcode::Offset:
      case Opcode::DotAccumulate: return may_replace(0) ? sum.operands[0] : nullptr;
      default: return nullptr;
    }
  }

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
  std::vector<bool> owns_slot_;  // Whether the slot is freed when the value dies. A parameter's is not.
  std::unordered_map<int, std::vector<int>> free_;  // The offsets of slots, by their size.
  int bytes_ = 0;
};

}  // namespace rabbet::codegen::baseline
