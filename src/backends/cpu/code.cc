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
  // The table takes a mapping of its own, and only a run that may be long has any use for it.
  const bool is_replaceable = image.tier == Tier::Quick && image.is_open_ended;
  machine_code_.emplace(image.objects, &find_symbol, image.name, is_replaceable);
  entry_ = reinterpret_cast<support::Entry>(machine_code_->address_of(kernel::kEntryName));
  // The frames of its replacements may lie on top of its own.
  if (is_replaceable) stack_bytes_ *= 2;
}

int32_t Code::run(void* const* buffers, void* workspace, support::Context* context) const {
  if (entry_ != nullptr) return entry_(buffers, workspace, context);
  const int64_t arguments[] = {std::bit_cast<int64_t>(buffers), std::bit_cast<int64_t>(workspace),
                               std::bit_cast<int64_t>(context)};
  return static_cast<int32_t>(bytecode_->call(entry_number_, arguments));
}

void Code::redirect_to(const Code& better) const {
  // Both count the host's frames, which are there only once.
  if (machine_code_ && better.stack_bytes_ - kHostStackBytes <= stack_bytes_ / 2)
    machine_code_->redirect_to(*better.machine_code_);
}

}  // namespace rabbet::cpu
