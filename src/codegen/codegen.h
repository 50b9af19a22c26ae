#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "codegen/machine.h"
#include "kernel/code/program.h"

// Code generation: turns kernel IR into object files or PTX, and loads the objects. It uses LLVM, or for a program's
// first runs the one-pass generator in baseline/. No other folder sees LLVM.

namespace rabbet::codegen {

struct Options {
  bool contract_floats = false;
  const std::atomic<int32_t>* cancelled = nullptr;  // This flag is polled between objects.
};

// Relocatable objects that together define every function of `program`, by its name. They hold no addresses. Large
// programs are split, and compiled on the shared thread pool.
std::vector<std::string> compile(const kernel::Program& program, const Machine& machine, const Options& options = {});

// One module of PTX, with an entry for each kernel of `program`. It serves every card from `capability` on.
std::string compile_ptx(const kernel::Program& program, const plan::Card& card, const Options& options = {});

// These three give listings for people to read.
std::string print_llvm_ir(const kernel::Program& program, const Machine& machine, const Options& options = {});
// The LLVM IR as it reaches instruction selection, after the few passes that run on it.
std::string print_final_llvm_ir(const kernel::Program& program, const Machine& machine, const Options& options = {});
std::string print_assembly(const kernel::Program& program, const Machine& machine, const Options& options = {});

// The most stack that a call of any function in `objects` takes, not counting the externals.
int64_t stack_bytes_of(const std::vector<std::string>& objects);

// Objects linked into this process. The memory is never writable and executable at once, and nothing of LLVM is kept.
class LoadedCode {
 public:
  // `resolve` finds the externals, or gives null. Functions of the C library are found without it. Profilers are
  // given `title` with each function's name. Replaceable code calls its own functions through a table.
  LoadedCode(const std::vector<std::string>& objects, FunctionRef<void*(const char* name)> resolve,
             std::string_view title = {}, bool is_replaceable = false);
  ~LoadedCode();
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;

  void* address_of(const std::string& function) const;
  int64_t bytes() const;
  // Points replaceable code's table at the functions of the same names in `other`. The code may be running meanwhile.
  void redirect_to(const LoadedCode& other) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rabbet::codegen
