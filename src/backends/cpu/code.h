#pragma once

#include <optional>

#include "backends/cpu/image.h"
#include "codegen/codegen.h"
#include "kernel/bytecode/bytecode.h"
#include "support/context.h"

namespace rabbet::cpu {

// An image's code in this process, ready to run.
class Code {
 public:
  explicit Code(const Image& image);

  int32_t run(void* const* buffers, void* workspace, support::Context* context) const;
  // Redirects this code's calls to the functions of `better`, even in runs that are under way, if that is possible.
  // `better` must be compiled from the same kernel IR, and outlive those runs.
  void redirect_to(const Code& better) const;

  // The most that a run takes of any thread's stack, custom calls aside.
  int64_t stack_bytes() const { return stack_bytes_; }
  int64_t bytes() const { return bytecode_ ? bytecode_->bytes() : machine_code_->bytes(); }

 private:
  std::optional<kernel::Bytecode> bytecode_;
  int entry_number_ = 0;
  std::optional<codegen::LoadedCode> machine_code_;
  support::Entry entry_ = nullptr;
  int64_t stack_bytes_;
};

}  // namespace rabbet::cpu
