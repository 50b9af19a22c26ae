#include "backends/cpu/code.h"

#include <bit>

#include "backends/cpu/host.h"
#include "kernel/lower/lower.h"

namespace rabbet::cpu {

Code::Code(const Image& image) : stack_bytes_(image.stack_bytes()) {
  if (image.tier == Tier::Bytecode) {
    stack_bytes_ += bytecode_.emplace(*image.kernel_ir, &find_symbol).stack_bytes();
    entry_number_ = image.kernel_ir->find_function(kernel::kEntryName);
    return;
  }
  // Patchable calls need a table in a memory mapping of its own, which only pays off for a run that may be long.
  const bool is_replaceable = image.tier == Tier::Quick && image.is_open_ended;
  machine_code_.emplace(image.objects, &find_symbol, image.name, is_replaceable);
  entry_ = reinterpret_cast<support::Entry>(machine_code_->address_of(kernel::kEntryName));
  // Frames of the replacement functions may sit on top of this code's own.
  if (is_replaceable) stack_bytes_ *= 2;
}

int32_t Code::run(void* const* buffers, void* workspace, support::Context* context) const {
  if (entry_ != nullptr) return entry_(buffers, workspace, context);
  const int64_t arguments[] = {std::bit_cast<int64_t>(buffers), std::bit_cast<int64_t>(workspace),
                               std::bit_cast<int64_t>(context)};
  return static_cast<int32_t>(bytecode_->call(entry_number_, arguments));
}

void Code::redirect_to(const Code& better) const {
  // Both stack sizes include the host's frames, which are on the stack only once.
  if (machine_code_ && better.stack_bytes_ - kHostStackBytes <= stack_bytes_ / 2)
    machine_code_->redirect_to(*better.machine_code_);
}

}  // namespace rabbet::cpu
