#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "base/function_ref.h"
#include "kernel/code/program.h"

// An interpreter for kernel IR. It gives the same bits as the compiled code would.
//
// Each value gets a place in its function's frame, and each instruction becomes a step that names a handler for its
// opcode and type. Making the steps takes a few hundredths of LLVM's compile time, and running them takes tens of times
// as long as machine code. So this is for programs that do little work.

namespace rabbet::kernel {

class Bytecode {
 public:
  // False if the program has GPU or multiply-unit instructions, or a function whose frame would strain the stack.
  static bool can_run(const Program& program);

  // `resolve` finds the externals. Nothing of `program` is needed afterwards.
  Bytecode(const Program& program, FunctionRef<void*(const char* name)> resolve);
  ~Bytecode();
  Bytecode(const Bytecode&) = delete;
  Bytecode& operator=(const Bytecode&) = delete;

  // Calls a function of integers and pointers. Any number of threads may do so at once.
  int64_t call(int function, std::span<const int64_t> arguments) const;

  // The most stack that a call takes, not counting the externals.
  int64_t stack_bytes() const;
  int64_t bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rabbet::kernel
