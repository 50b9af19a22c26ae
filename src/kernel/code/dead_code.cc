#include "kernel/code/dead_code.h"

#include <vector>

namespace rabbet::kernel {
namespace {

// A loop's head yields its condition first.
int first_yielded(const Instruction& structure) { return structure.opcode == Opcode::Loop ? 1 : 0; }

class Liveness {
 public:
  explicit Liveness(const Function& function) : live_(function.instructions.size()) {
    for (const Instruction* result : function.blocks[0].results) mark(result);
    for (const Instruction& instruction : function.instructions) {
      if (instruction.has_effects) mark(&instruction);
    }
    while (!pending_.empty()) {
      const Instruction* instruction = pending_.back();
      pending_.pop_back();
      mark_needs(*instruction);
    }
  }

  bool operator()(const Instruction* instruction) const { return live_[instruction->id]; }

 private:
  void mark(const Instruction* instruction) {
    if (live_[instruction->id]) return;
    live_[instruction->id] = true;
    pending_.push_back(instruction);
  }

  void mark_needs(const Instruction& instruction) {
    const Instruction* owner = instruction.parent->owner;
    if (owner) mark(owner);
    if (instruction.opcode == Opcode::Loop) {
      mark(instruction.blocks[0]->results[0]);
      return;
    }
    for (const Instruction* operand : instruction.operands) mark(operand);
    if (instruction.opcode == Opcode::Parameter && owner) {
      mark(owner->operands[instruction.immediate]);
      mark(owner->blocks[1]->results[instruction.immediate]);
    } else if (instruction.opcode == Opcode::Result) {
      const Instruction& structure = *instruction.operands[0];
      mark(structure.blocks[0]->results[first_yielded(structure) + instruction.immediate]);
      if (structure.opcode == Opcode::If) mark(structure.blocks[1]->results[instruction.immediate]);
    }
  }

  std::vector<char> live_;
  std::vector<const Instruction*> pending_;
};

void keep_live_carries(Instruction& loop, const Liveness& is_live) {
  std::vector<Instruction*>& parameters = loop.blocks[0]->parameters;
  std::vector<Instruction*>& next = loop.blocks[1]->results;
  int kept = 0;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!is_live(parameters[i])) continue;
    parameters[kept] = parameters[i];
    parameters[kept]->immediate = kept;
    loop.operands[kept] = loop.operands[i];
    next[kept++] = next[i];
  }
  parameters.resize(kept);
  loop.operands.resize(kept);
  next.resize(kept);
}

// The live Result instructions of the structure at `position` follow it directly, in order.
void keep_live_results(const Block& block, size_t position) {
  const Instruction& structure = *block.body[position];
  const int first = first_yielded(structure);
  const int yielding_blocks = structure.opcode == Opcode::If ? 2 : 1;
  int kept = 0;
  while (++position < block.body.size() && block.body[position]->opcode == Opcode::Result) {
    Instruction& result = *block.body[position];
    for (int i = 0; i < yielding_blocks; ++i) {
      structure.blocks[i]->results[first + kept] = structure.blocks[i]->results[first + result.immediate];
    }
    result.immediate = kept++;
  }
  for (int i = 0; i < yielding_blocks; ++i) structure.blocks[i]->results.resize(first + kept);
}

}  // namespace

void remove_dead_code(Function& function) {
  const Liveness is_live(function);
  for (Block& block : function.blocks) {
    if (block.owner && !is_live(block.owner)) {
      block.parameters.clear();
      block.results.clear();
    }
    std::erase_if(block.body, [&](const Instruction* instruction) { return !is_live(instruction); });
    for (size_t i = 0; i < block.body.size(); ++i) {
      if (block.body[i]->opcode == Opcode::Loop) keep_live_carries(*block.body[i], is_live);
      if (block.body[i]->blocks[0]) keep_live_results(block, i);
    }
  }
}

}  // namespace rabbet::kernel
