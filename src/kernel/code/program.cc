#include "kernel/code/program.h"

#include <unordered_map>

#include "base/error.h"

namespace rabbet::kernel {
namespace {

// Serialises a function, so that two give the same bytes exactly when they have the same structure.
class Fingerprint {
 public:
  explicit Fingerprint(const Function& function) : numbers_(function.instructions.size()) {
    add(function.threads);
    add(function.shared_bytes);
    add(function.blocks[0]);
  }

  std::string take() { return std::move(bytes_); }

 private:
  void add(uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes_.push_back(static_cast<char>(number | 0x80));
    bytes_.push_back(static_cast<char>(number));
  }

  void add_uses(const std::vector<Instruction*>& values) {
    add(values.size());
    for (const Instruction* value : values) add(numbers_[value->id]);
  }

  void add(const Instruction& instruction) {
    numbers_[instruction.id] = next_number_++;
    add(static_cast<uint64_t>(instruction.opcode));
    add(static_cast<uint64_t>(instruction.kind.scalar));
    add(instruction.kind.lanes);
    add(instruction.immediate);
    add_uses(instruction.operands);
    for (const int lane : instruction.pattern) add(lane + 1);
    for (const Block* block : instruction.blocks) {
      if (block) add(*block);
    }
  }

  void add(const Block& block) {
    add(block.parameters.size());
    for (const Instruction* parameter : block.parameters) add(*parameter);
    add(block.body.size());
    for (const Instruction* instruction : block.body) add(*instruction);
    add_uses(block.results);
  }

  std::vector<int> numbers_;
  int next_number_ = 0;
  std::string bytes_;
};

using Index = std::unordered_map<std::string, int>;

int intern(std::string entry, std::vector<std::string>& entries, Index& index) {
  const auto [found, is_new] = index.try_emplace(entry, static_cast<int>(entries.size()));
  if (is_new) entries.push_back(std::move(entry));
  return found->second;
}

}  // namespace

int bit_width(Scalar scalar) {
  constexpr int kWidths[] = {0, 1, 8, 16, 32, 64, 16, 32, 64, 64};
  return kWidths[static_cast<int>(scalar)];
}

Scalar integer_scalar(int bits) {
  switch (bits) {
    case 1: return Scalar::I1;
    case 8: return Scalar::I8;
    case 16: return Scalar::I16;
    case 32: return Scalar::I32;
    case 64: return Scalar::I64;
    default: throw bug("kernel IR has no integer of {} bits", bits);
  }
}

std::vector<int> callees_of(const Function& function) {
  std::vector<int> callees;
  for (const Block& block : function.blocks) {
    for (const Instruction* instruction : block.body) {
      if (instruction->opcode == Opcode::Call) callees.push_back(static_cast<int>(instruction->immediate));
    }
  }
  return callees;
}

struct Program::Indexes {
  Index structures;
  Index names;
  Index data;
  Index externals;
};

Program::Program() : indexes_(std::make_unique<Indexes>()) {}
Program::~Program() = default;

int Program::add_function(std::unique_ptr<Function> function) {
  const auto [found, is_new] =
      indexes_->structures.try_emplace(Fingerprint(*function).take(), static_cast<int>(functions.size()));
  const int number = found->second;
  if (!is_new) {
    functions[number]->cold = functions[number]->cold && function->cold;
    if (function->cycles) functions[number]->cycles = functions[number]->cycles.value_or(0) + *function->cycles;
    indexes_->names.try_emplace(function->name, number);
    return number;
  }
  while (!indexes_->names.try_emplace(function->name, number).second) function->name += text("_{}", number);
  functions.push_back(std::move(function));
  return number;
}

int Program::add_data(std::string bytes) { return intern(std::move(bytes), data, indexes_->data); }

int Program::add_external(std::string name) { return intern(std::move(name), externals, indexes_->externals); }

int Program::find_function(const std::string& name) const {
  const auto found = indexes_->names.find(name);
  return found == indexes_->names.end() ? -1 : found->second;
}

}  // namespace rabbet::kernel
