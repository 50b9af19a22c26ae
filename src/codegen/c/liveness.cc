#include "codegen/c/liveness.h"

#include <algorithm>
#include <bit>

namespace rabbet::codegen::c {
namespace {

using kernel::Block;
using kernel::Instruction;
using kernel::Opcode;

// Every use of a value follows its definition, so one backward walk finds all live values.
void mark(const Block& block, std::vector<bool>& live) {
  for (const Instruction* result : block.results) live[result->id] = true;
  for (auto place = block.body.rbegin(); place != block.body.rend(); ++place) {
    const Instruction& instruction = **place;
    const Opcode opcode = instruction.opcode;
    const bool is_dropped = opcode == Opcode::Poll || opcode == Opcode::Bail || opcode == Opcode::Epoch;
    const bool must_run = instruction.has_effects || instruction.blocks[0] != nullptr;
    live[instruction.id] = !is_dropped && (live[instruction.id] || must_run);
    if (!live[instruction.id]) continue;
    for (const Block* inner : {instruction.blocks[1], instruction.blocks[0]}) {
      if (inner != nullptr) mark(*inner, live);
    }
    for (const Instruction* operand : instruction.operands) live[operand->id] = true;
  }
}

// Live intervals, in program order. A value that is used inside a loop that began after it stays live to the loop's
// end.
class Intervals {
 public:
  Intervals(const kernel::Function& function, const std::vector<bool>& live)
      : live_(live), begins_(live.size()), ends_(live.size()) {
    walk(function.blocks[0]);
    changes_.resize(now_ + 2);
    for (const Instruction& value : function.instructions) {
      if (!live[value.id] || (value.opcode == Opcode::Constant && value.kind.lanes == 1)) continue;
      // A mask may be as wide as any lane.
      const int bits = value.kind.scalar == kernel::Scalar::I1 ? 64 : std::max(bit_width(value.kind.scalar), 32);
      const int64_t bytes = std::bit_ceil<unsigned>(value.kind.lanes) * bits / 8;
      changes_[begins_[value.id]] += bytes;
      changes_[std::max(begins_[value.id], ends_[value.id]) + 1] -= bytes;
    }
  }

  int64_t peak() const {
    int64_t held = 0, most = 0;
    for (const int64_t change : changes_) most = std::max(most, held += change);
    return most;
  }

 private:
  struct OpenLoop {
    int begin;
    std::vector<const Instruction*> outer_values;
  };

  void use(const std::vector<Instruction*>& values) {
    for (const Instruction* value : values) {
      ends_[value->id] = now_;
      const auto later = std::ranges::upper_bound(loops_, begins_[value->id], {}, &OpenLoop::begin);
      if (later != loops_.end()) later->outer_values.push_back(value);
    }
  }

  void walk(const Block& block) {
    for (const Instruction* parameter : block.parameters) begins_[parameter->id] = now_;
    for (const Instruction* instruction : block.body) {
      if (!live_[instruction->id]) continue;
      begins_[instruction->id] = ++now_;
      use(instruction->operands);
      if (instruction->opcode == Opcode::Loop) loops_.push_back({now_});
      for (const Block* inner : instruction->blocks) {
        if (inner != nullptr) walk(*inner);
      }
      if (instruction->opcode != Opcode::Loop) continue;
      for (const Instruction* value : loops_.back().outer_values) ends_[value->id] = now_;
      loops_.pop_back();
    }
    use(block.results);
  }

  const std::vector<bool>& live_;
  std::vector<int> begins_, ends_;
  std::vector<int64_t> changes_;
  std::vector<OpenLoop> loops_;
  int now_ = 0;
};

}  // namespace

std::vector<bool> find_live(const kernel::Function& function) {
  std::vector<bool> live(function.instructions.size());
  mark(function.blocks[0], live);
  return live;
}

int64_t most_live_bytes(const kernel::Function& function, const std::vector<bool>& live) {
  return Intervals(function, live).peak();
}

}  // namespace rabbet::codegen::c
