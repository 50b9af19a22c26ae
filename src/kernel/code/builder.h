#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "kernel/code/program.h"
#include "plan/target.h"

namespace rabbet::kernel {

class Builder;

// A value of the function that is being built. operators.h gives it arithmetic.
class Val {
 public:
  Val() = default;
  Val(Builder* builder, Instruction* instruction) : builder_(builder), instruction_(instruction) {}

  Builder& builder() const { return *builder_; }
  Instruction* get() const { return instruction_; }
  Instruction* operator->() const { return instruction_; }
  explicit operator bool() const { return instruction_ != nullptr; }

  Kind kind() const { return instruction_->kind; }
  Scalar scalar() const { return instruction_->kind.scalar; }
  int lanes() const { return instruction_->kind.lanes; }
  bool is_constant() const { return instruction_->opcode == Opcode::Constant; }
  // The value of an integer constant, extended by its sign; an I1 is 0 or 1.
  std::optional<int64_t> as_integer() const;
  std::optional<double> as_float() const;
  bool operator==(const Val& other) const { return instruction_ == other.instruction_; }

 private:
  Builder* builder_ = nullptr;
  Instruction* instruction_ = nullptr;
};
using Vals = std::vector<Val>;

// Builds one function, and optimises it on the way. Each instruction without effects gets:
//
//   constant folding   and algebraic simplification, where no bit of any result changes, NaN payloads apart
//   CSE                an equal instruction that is still visible is reused, or *shared*
//   LICM               it is placed outside every loop that its operands do not vary in, but never leaves a branch
//
// Where scalars and vectors meet, the scalars are splatted, as late as possible.
class Builder {
 public:
  Builder(Program& program, std::string name);
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Program& program() const;
  Val parameter(Kind kind);
  // Ends the function and eliminates its dead code, including the unused values that loops and branches yield.
  std::unique_ptr<Function> finish(Val result = {});

  Val bits(Scalar scalar, uint64_t bits);
  Val integer(Scalar scalar, int64_t value);
  Val real(Scalar scalar, double value);
  Val boolean(bool value) { return bits(Scalar::I1, value ? 1 : 0); }
  Val index(int64_t value) { return integer(Scalar::I64, value); }

  // Any opcode from Add to Select.
  Val apply(Opcode opcode, Val a, Val b = {}, Val c = {}, int64_t immediate = 0);
  // `opcode` is any conversion. If `x` already has the type `to`, this returns `x`.
  Val cast(Opcode opcode, Val x, Scalar to);
  // Truncates or extends an integer.
  Val resize(Val x, Scalar to, bool is_signed);
  Val opaque(Val x);
  Val dot_accumulate(plan::DotInstruction instruction, Val sum, Val a, Val b);

  // Vectors of one lane are scalars, and a scalar stands for a vector with that value in every lane.
  Val splat(Val x, int lanes);
  // Lanes that were extracted from one or two vectors become a shuffle, or that vector itself.
  Val pack(std::span<const Val> lanes);
  Val extract(Val x, int lane);
  // `a` and `b` may differ in their lanes, and `b` may be null.
  Val shuffle(Val a, Val b, std::vector<int> pattern);
  Val look_up(Val table, Val indices);
  Val any(Val mask);

  Val offset(Val pointer, Val bytes);
  Val stack(int64_t bytes);
  Val data(std::string bytes);
  Val function_address(int function);

  // Starts a new *epoch*, which stands for the state of memory at this point. Loads are shared and hoisted like
  // arithmetic, but never above their epoch, so start a new one after writing what they read. A null epoch is for
  // memory that never changes.
  Val epoch();
  // A mask is null or a vector of the access's lanes. Constant masks fold.
  Val load(Kind kind, Val pointer, int64_t displacement, Val epoch, Val mask = {});
  Val gather(Scalar scalar, Val pointer, Val elements, Val epoch, Val mask = {});
  void store(Val value, Val pointer, int64_t displacement, Val mask = {});
  void scatter(Val value, Val pointer, Val elements, Val mask = {});
  Val poll(Val pointer);
  void prefetch(Val pointer, int64_t displacement);
  // Any opcode from TileConfigure to TileMultiply.
  void on_tiles(Opcode opcode, const std::vector<int>& tiles = {}, const Vals& operands = {}, int64_t immediate = 0);

  Val thread_number();
  Val block_number();
  Val shared();
  void barrier();
  // A warp shuffle: `x` as the thread `lane` has it. `x` may be any scalar but a pointer.
  Val exchange(Val x, Val lane);
  void atomic(Opcode opcode, Val pointer, Val value);

  Val call(int function, const Vals& arguments);
  // Calls a function that writes no memory and reads none that changes. The call is shared and hoisted like arithmetic.
  Val call_pure(int function, const Vals& arguments);
  Val call_external(std::string name, Kind result, const Vals& arguments);
  void bail(Val status);

  // Carried values keep their kinds: splat the initial ones first.
  using CountedBody = FunctionRef<Vals(Val counter, const Vals& carried)>;
  // Runs `body` for counter = begin, begin + step, ... while that is below `end`, and at least once. The counter is an
  // I64 and `step` is positive. With constant bounds and one trip there is no loop. `trips` estimates the trip count
  // where the bounds are not constant.
  Vals counted_loop(Val begin, Val end, int64_t step, const Vals& initial, CountedBody body, double trips = 16);
  Vals while_loop(const Vals& initial, FunctionRef<Val(const Vals&)> condition, FunctionRef<Vals(const Vals&)> body,
                  double trips = 64);
  // A constant condition builds one arm only. If one arm gives a vector and the other a scalar, that is splatted.
  Vals branch(Val condition, FunctionRef<Vals()> on_true, FunctionRef<Vals()> on_false, bool is_unlikely = false);
  void when(Val condition, FunctionRef<void()> body);
  // CSE does not apply to branches. This memoises what `build` makes of `x`, under `name`, while that is visible.
  Vals build_once(std::string name, Val x, FunctionRef<Vals()> build);
  // Runs `body` with subnormals flushed to zero. As in a branch, nothing is hoisted out of it or reused after it.
  Vals flushed(FunctionRef<Vals()> body);
  bool is_flushing() const;

  // Whether `x` may be used here: the block that holds it is still open.
  bool is_visible(Val x) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rabbet::kernel
