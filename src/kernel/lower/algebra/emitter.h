#pragma once

#include <concepts>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"
#include "kernel/lower/lower.h"

// Loops, branches and calls for kernel IR that is written as an imperative program. The body of each assigns to C++
// variables, which are listed beforehand so that they can be put in SSA form. This emits a loop that sums a row:
//
//   Val sum = zero;
//   emitter.loop(0, n, {sum}, [&](Val j) { sum = sum + row[j]; });
//
// So a C++ `for` or `if` runs while generating, and unrolls or specialises, while `loop` and `when` are in the code.

namespace rabbet::kernel::algebra {

// A parameter that takes an I64 or a number.
class Int {
 public:
  Int(std::integral auto constant) : constant_(constant) {}
  Int(Val value) : value_(value) {}

  Val in(Builder& builder) const { return value_ ? value_ : builder.index(constant_); }

 private:
  int64_t constant_ = 0;
  Val value_;
};

using rabbet::ceil_divide;
// `a` is not negative.
inline Val ceil_divide(Val a, Int b) {
  const Val divisor = b.in(a.builder());
  return (a + (divisor - 1)) / divisor;
}

// A run of the rows or columns of a matrix that has `limit` of them. When it is cut into tiles, any remainder must be
// the same as the whole matrix's: of 21 columns in tiles of 8, a range leaves 5 or none. So the size of a ragged last
// tile is known while generating, though the bounds are not.
struct Range {
  Val begin, end;
  int64_t limit = 0;

  Val size() const { return end - begin; }
  // The `length` places from `first`, as far as they lie in this range.
  Range piece(Val first, Int length) const { return {first, min(first + length.in(first.builder()), end), limit}; }
};

// The C++ variables that a body assigns to, or that an outlined one reads. A type takes part by overloading `collect`.
class Variables {
 public:
  Variables() = default;
  template <typename... Ts>
    requires(!(std::same_as<Ts, Variables> && ...))
  Variables(Ts&... variables) {
    (collect(*this, variables), ...);
  }

  friend void collect(Variables& all, Val& x) {
    if (x) all.places_.push_back(&x);
  }
  friend void collect(Variables& all, Range& range) { all.add(range.begin, range.end); }
  template <typename T>
  friend void collect(Variables& all, std::vector<T>& items) {
    for (T& item : items) collect(all, item);
  }
  void add(auto&... variables) { (collect(*this, variables), ...); }

  Vals get() const;
  void set(const Vals& values) const;

 private:
  std::vector<Val*> places_;
};

// What every function can reach without being given it.
struct Globals {
  Val buffer(int64_t number) const {
    return buffers.builder().load({Scalar::Ptr}, buffers, number * int64_t{sizeof(void*)}, {});
  }

  Val context, buffers;
  Val scratch;       // This group's.
  Val first, count;  // The group's matrices within the batch.
  Val team;          // How many threads may share the work on one matrix.
};

enum class Order : uint8_t { Forward, Backward };

class Emitter {
 public:
  using Body = FunctionRef<void()>;

  Builder& builder() const { return scope_->builder; }
  const Globals& globals() const { return scope_->globals; }
  Val index(Int i) const { return i.in(builder()); }
  Range range(Int begin, int64_t end) const { return {index(begin), index(end), end}; }

  // for (i = begin; i < end; i += step) body(i)
  void loop(Int begin, Int end, int64_t step, const Variables& carried, FunctionRef<void(Val)> body);
  void loop(Int begin, Int end, const Variables& carried, FunctionRef<void(Val)> body) {
    loop(begin, end, 1, carried, body);
  }
  void loop(Int begin, Int end, FunctionRef<void(Val)> body) { loop(begin, end, 1, {}, body); }
  // `body` may use what `condition` computes. `trips` is an estimate.
  void loop_while(const Variables& carried, double trips, FunctionRef<Val()> condition, Body body);
  // Visits each piece of `range`. The code has one version for those of `length`, and one for a shorter last piece.
  void for_each_piece(Range range, int64_t length, FunctionRef<void(Val first, int64_t size)> visit,
                      Order order = Order::Forward);
  // Emits a version of `body` for each value from 1 to `most`, and runs the one for `count`.
  void specialize(Val count, int64_t most, FunctionRef<void(int64_t count)> body);

  // `chance` estimates how often the condition holds.
  void when(Val condition, const Variables& changed, Body body, double chance = 1);
  void when(Val condition, Body body, double chance = 1) { when(condition, {}, body, chance); }
  // Runs `body` if `mask` has a lane set, which is rare.
  void when_any(Val mask, const Variables& changed, Body body) { when(builder().any(mask), changed, body, 0); }
  void return_if_cancelled();

  // Makes `body` a function, and calls that. Of the caller's values it may use only `arguments`. Equal functions are
  // compiled once, and each can start on its own tier.
  void outline(std::string name, const Variables& arguments, Body body);
  // Runs each job on one of `threads`, or in order if that is null. The body is outlined. No two jobs at one time have
  // the same member. Once the run is cancelled, jobs are skipped and the function returns.
  using Job = FunctionRef<void(Val member, Val job)>;
  void parallel_for(std::string name, Int jobs, Val threads, const Variables& arguments, Job body);

  // These count towards the estimate of the function's cycles, at one cycle with the arithmetic around them. Each load
  // sees all earlier stores.
  Val load(Kind kind, Val address, Val mask = {});
  void store(Val value, Val address);
  // Credits `function` with `cycles` for each time that the current code runs.
  void spend(int function, double cycles) { spending_.emplace_back(function, cycles * runs_); }
  // An estimate of an index, which has each loop in the middle of its range.
  double typical(Val index) const;

 protected:
  // Builds the outermost function, of (buffers, context), and returns as `generate` does.
  Spending emit(Program& program, std::string name, Body body);
  void set_globals(const Globals& globals);

 private:
  // A function that is being built.
  struct Scope {
    Scope(Program& program, std::string name) : builder(program, std::move(name)) {}

    Builder builder;
    Globals globals;
    Val stored_globals;  // Where callees find them.
    double cycles = 0;
    std::unordered_map<const Instruction*, double> typical;
  };

  // Builds a function that gets each of `arguments` that is not a constant by `receive`, which is first used for the
  // address of the globals. Returns its number, and the values to pass.
  std::pair<int, Vals> define(std::string name, const Variables& arguments, FunctionRef<Val(Kind)> receive, Body body);
  int finish(Scope& scope);
  void repeated(double times, Body body);

  Scope* scope_ = nullptr;
  double runs_ = 1;  // How often the current code runs in one call of the outermost function.
  Spending spending_;
};

}  // namespace rabbet::kernel::algebra
