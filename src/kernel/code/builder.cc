#include "kernel/code/builder.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "kernel/code/builder_state.h"
#include "kernel/code/dead_code.h"
#include "kernel/code/fold.h"

namespace rabbet::kernel {
namespace {

constexpr size_t kFirstTableSize = 256;

uint64_t hash_of(const Recipe& recipe) {
  const uint64_t head = static_cast<uint64_t>(recipe.opcode) | static_cast<uint64_t>(recipe.kind.scalar) << 8 |
                        static_cast<uint64_t>(recipe.kind.lanes) << 16;
  uint64_t hash = hash_combine(hash_combine(0, head), recipe.immediate);
  for (const Val operand : recipe.operands) hash = hash_combine(hash, operand->id);
  for (const int lane : recipe.pattern) hash = hash_combine(hash, lane);
  return hash;
}

bool follows(const Instruction& instruction, const Recipe& recipe) {
  return instruction.opcode == recipe.opcode && instruction.kind == recipe.kind &&
         instruction.immediate == recipe.immediate &&
         std::equal(instruction.operands.begin(), instruction.operands.end(), recipe.operands.begin(),
                    recipe.operands.end(), [](const Instruction* a, Val b) { return a == b.get(); }) &&
         std::equal(instruction.pattern.begin(), instruction.pattern.end(), recipe.pattern.begin(),
                    recipe.pattern.end());
}

Vals fit_arguments(Builder& builder, const Function& callee, Vals arguments) {
  const std::vector<Instruction*>& parameters = callee.blocks[0].parameters;
  if (arguments.size() != parameters.size()) {
    throw bug("{} takes {} arguments, not {}", callee.name, parameters.size(), arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].scalar() != parameters[i]->kind.scalar) {
      throw bug("argument {} of {} must be {}, not {}", i, callee.name, parameters[i]->kind, arguments[i].kind());
    }
    arguments[i] = builder.splat(arguments[i], parameters[i]->kind.lanes);
  }
  return arguments;
}

}  // namespace

std::optional<int64_t> Val::as_integer() const {
  if (!is_constant() || is_float(scalar())) return std::nullopt;
  return scalar() == Scalar::I1 ? instruction_->immediate : sign_extend(scalar(), instruction_->immediate);
}

std::optional<double> Val::as_float() const {
  if (!is_constant() || !is_float(scalar())) return std::nullopt;
  return decode_float(scalar(), instruction_->immediate);
}

Builder::State::State(Builder& builder, Program& program, std::string name)
    : builder(builder), program(program), function(std::make_unique<Function>()), table_(kFirstTableSize) {
  function->name = std::move(name);
  scopes.reserve(8);
  scopes.push_back({.block = &function->blocks.emplace_back(), .role = Role::Arm, .free_floor = 0, .trap_floor = 0});
  first_epoch = append({Opcode::Epoch, {}});
}

Block& Builder::State::open(Role role, double runs) {
  const Scope outer = scopes.back();
  Block& block = function->blocks.emplace_back();
  block.parent = outer.block;
  block.depth = outer.block->depth + 1;
  block.runs = outer.block->runs * runs;
  scopes.push_back({.block = &block,
                    .role = role,
                    .free_floor = role == Role::Arm ? block.depth : outer.free_floor,
                    .trap_floor = role == Role::LoopHead ? outer.trap_floor : block.depth});
  return block;
}

void Builder::State::check_visible(Val x) const {
  if (!x) throw bug("a null value is used in {}", function->name);
  if (!is_open(*x->parent)) throw bug("a {} is used outside its block in {}", x->opcode, function->name);
}

Instruction& Builder::State::create(const Recipe& recipe, Block& parent) {
  Instruction& instruction = function->instructions.emplace_back();
  instruction.opcode = recipe.opcode;
  instruction.kind = recipe.kind;
  instruction.id = next_id_++;
  instruction.immediate = recipe.immediate;
  instruction.parent = &parent;
  instruction.operands.reserve(recipe.operands.size());
  for (const Val operand : recipe.operands) {
    check_visible(operand);
    instruction.operands.push_back(operand.get());
  }
  if (!recipe.pattern.empty()) instruction.pattern.assign(recipe.pattern.begin(), recipe.pattern.end());
  return instruction;
}

Block& Builder::State::placement(const Recipe& recipe, Motion motion) const {
  if (motion == Motion::ToEntry) return *scopes[0].block;
  int depth = motion == Motion::Free ? scopes.back().free_floor : scopes.back().trap_floor;
  for (const Val operand : recipe.operands) depth = std::max(depth, operand->parent->depth);
  if (depth + 1 >= scopes.size()) return current();
  // Nothing is hoisted from a loop's body to its head, where it would only run once more.
  return *scopes[scopes[depth + 1].role == Role::LoopBody ? depth + 1 : depth].block;
}

void Builder::State::grow_table() {
  std::vector<Entry> larger(table_.size() * 4);
  const size_t mask = larger.size() - 1;
  for (const Entry& entry : table_) {
    if (!entry.instruction) continue;
    size_t slot = entry.hash & mask;
    while (larger[slot].instruction) slot = (slot + 1) & mask;
    larger[slot] = entry;
  }
  table_ = std::move(larger);
}

Val Builder::State::share(const Recipe& recipe, Motion motion) {
  if (entries_ * 2 >= table_.size()) grow_table();
  const uint64_t hash = hash_of(recipe);
  const size_t mask = table_.size() - 1;
  size_t slot = hash & mask;
  while (table_[slot].instruction && !(table_[slot].hash == hash && follows(*table_[slot].instruction, recipe))) {
    slot = (slot + 1) & mask;
  }
  Entry& entry = table_[slot];
  if (!entry.instruction) ++entries_;
  if (!entry.instruction || !is_open(*entry.instruction->parent)) {
    Block& parent = placement(recipe, motion);
    entry = {hash, &create(recipe, parent)};
    parent.body.push_back(entry.instruction);
  }
  return {&builder, entry.instruction};
}

Val Builder::State::append(const Recipe& recipe, Block& block) {
  Instruction& instruction = create(recipe, block);
  block.body.push_back(&instruction);
  return {&builder, &instruction};
}

Val Builder::State::effect(const Recipe& recipe) {
  const Val result = append(recipe);
  result->has_effects = true;
  return result;
}

Val Builder::State::add_parameter(Block& block, Kind kind) {
  Instruction& parameter = create({Opcode::Parameter, kind, {}, static_cast<int64_t>(block.parameters.size())}, block);
  block.parameters.push_back(&parameter);
  return {&builder, &parameter};
}

Builder::Builder(Program& program, std::string name)
    : state_(std::make_unique<State>(*this, program, std::move(name))) {}

Builder::~Builder() = default;

Program& Builder::program() const { return state_->program; }

Val Builder::parameter(Kind kind) { return state_->add_parameter(state_->function->blocks[0], kind); }

std::unique_ptr<Function> Builder::finish(Val result) {
  if (result) {
    state_->check_visible(result);
    state_->current().results = {result.get()};
  }
  remove_dead_code(*state_->function);
  return std::move(state_->function);
}

bool Builder::is_visible(Val x) const { return state_->is_open(*x->parent); }

Val Builder::bits(Scalar scalar, uint64_t bits) { return state_->constant({scalar}, bits & all_ones(scalar)); }

Val Builder::integer(Scalar scalar, int64_t value) {
  if (is_float(scalar)) throw bug("an integer constant cannot be {}", scalar);
  return bits(scalar, value);
}

Val Builder::real(Scalar scalar, double value) {
  if (!is_float(scalar)) throw bug("a real constant cannot be {}", scalar);
  return bits(scalar, encode_float(scalar, value));
}

Val Builder::opaque(Val x) { return state_->share({Opcode::Opaque, x.kind(), {x}}); }

Val Builder::call(int function, const Vals& arguments) {
  const Function& callee = *program().functions.at(function);
  return state_->effect({Opcode::Call, callee.result_kind(), fit_arguments(*this, callee, arguments), function});
}

Val Builder::call_pure(int function, const Vals& arguments) {
  const Function& callee = *program().functions.at(function);
  return state_->share({Opcode::Call, callee.result_kind(), fit_arguments(*this, callee, arguments), function});
}

Val Builder::call_external(std::string name, Kind result, const Vals& arguments) {
  return state_->effect({Opcode::CallExternal, result, arguments, program().add_external(std::move(name))});
}

void Builder::bail(Val status) {
  if (status.kind() != Kind{Scalar::I32}) throw bug("a status must be i32, not {}", status.kind());
  if (status.as_integer() != 0) state_->effect({Opcode::Bail, {}, {status}});
}

}  // namespace rabbet::kernel
