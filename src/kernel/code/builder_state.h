#pragma once

#include <algorithm>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "kernel/code/builder.h"

// Builder's state: where instructions are placed (LICM), and how they are shared (CSE). Only this folder includes it.

namespace rabbet::kernel {

// How far an instruction without effects may move.
enum class Motion : uint8_t {
  ToEntry,  // To the function's entry. The instruction costs nothing, so it leaves branches too.
  Free,     // Out of any loop.
  MayTrap,  // Only out of loops that are sure to run it.
};

// An instruction that may not exist yet. Null operands at the end are left out.
struct Recipe {
  Recipe(Opcode opcode, Kind kind, std::span<const Val> operands, int64_t immediate = 0)
      : opcode(opcode), kind(kind), operands(operands), immediate(immediate) {
    while (!this->operands.empty() && !this->operands.back()) {
      this->operands = this->operands.first(this->operands.size() - 1);
    }
  }
  Recipe(Opcode opcode, Kind kind, std::initializer_list<Val> operands = {}, int64_t immediate = 0)
      : Recipe(opcode, kind, std::span<const Val>(operands), immediate) {}

  Opcode opcode;
  Kind kind;
  std::span<const Val> operands;
  int64_t immediate;
  std::span<const int> pattern;
};

struct Builder::State {
  enum class Role : uint8_t { Arm, LoopHead, LoopBody };

  // A block that is being built.
  struct Scope {
    Block* block;
    Role role;
    // The least depths that Motion::Free and Motion::MayTrap instructions may be hoisted to from here.
    int free_floor;
    int trap_floor;
  };

  State(Builder& builder, Program& program, std::string name);

  Block& current() const { return *scopes.back().block; }
  bool is_open(const Block& block) const { return block.depth < scopes.size() && scopes[block.depth].block == &block; }
  Block& open(Role role, double runs);
  void close() { scopes.pop_back(); }
  // The depth at which arithmetic on `x` alone would be placed.
  int level_of(Val x) const { return std::max(x->parent->depth, scopes.back().free_floor); }

  // Returns an equal instruction that is visible here, or else a new one, hoisted as far as `motion` allows.
  Val share(const Recipe& recipe, Motion motion = Motion::Free);
  // A new instruction at the end of a block.
  Val append(const Recipe& recipe, Block& block);
  Val append(const Recipe& recipe) { return append(recipe, current()); }
  Val effect(const Recipe& recipe);
  Val add_parameter(Block& block, Kind kind);
  Val constant(Kind kind, uint64_t bits) {
    return share({Opcode::Constant, kind, {}, static_cast<int64_t>(bits)}, Motion::ToEntry);
  }
  void check_visible(Val x) const;

  void yield(Block& block, std::span<const Val> values) const;
  // Ends a loop whose blocks are closed, and gives what it yields.
  Vals finish_loop(Block& head, Block& body, const Vals& initial);
  Val append_structure(const Recipe& recipe, Block& first, Block& second);

  Builder& builder;
  Program& program;
  std::unique_ptr<Function> function;
  std::vector<Scope> scopes;
  Val first_epoch;
  std::map<std::pair<std::string, int>, Vals> built_once;  // By name and operand.
  bool is_flushing = false;

 private:
  struct Entry {
    uint64_t hash = 0;
    Instruction* instruction = nullptr;
  };

  Instruction& create(const Recipe& recipe, Block& parent);
  Block& placement(const Recipe& recipe, Motion motion) const;
  void grow_table();

  // The hash table for CSE, with open addressing. An entry whose block has closed is stale, and an equal instruction
  // takes its place.
  std::vector<Entry> table_;
  size_t entries_ = 0;
  int next_id_ = 0;
};

inline Val operand(Val x, int i) { return {&x.builder(), x->operands[i]}; }

// Whether `x` is a Constant, or a Pack of them.
bool has_constant_lanes(Val x);
// Whether every lane is known to hold the same value.
inline bool is_uniform(Val x) { return x.lanes() == 1 || x.is_constant() || x->opcode == Opcode::Splat; }

}  // namespace rabbet::kernel
