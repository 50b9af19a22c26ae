#pragma once

#include "support/standalone/crew.h"
#include "support/standalone/features.h"

namespace rabbet::support {

// An exported program. This is all that hosts it.
struct Library {
  enum Status : uint8_t { kDone, kUnsupportedProcessor, kNoWorkspace };

  // `workspace` has kScratchAlignment bytes to spare.
  Status run(void* const* buffers, void* workspace) const {
    if (!is_supported()) return kUnsupportedProcessor;
    if (workspace == nullptr && needs_workspace) return kNoWorkspace;
    char* const aligned =
        reinterpret_cast<char*>((reinterpret_cast<uintptr_t>(workspace) + kScratchAlignment - 1) & -kScratchAlignment);
    const int32_t never = 0;
    const auto parallel_for = [](Context* context, Task task, void* closure, int64_t count) {
      crew.parallel_for(context, task, closure, count);
    };
    char* const scratch = aligned + scratch_offset;
    Context context = {&never, &scratch, parallel_for, custom_call, nullptr, nullptr};
    const ScopedFloatMode mode(standard_float_mode(flushes_subnormals));
    entry(buffers, aligned, &context);
    return kDone;
  }

  int set_threads(int threads) const {
    return crew.resize(threads, {standard_float_mode(flushes_subnormals), stack_bytes, scratch_bytes});
  }

  // Asking takes microseconds in a virtual machine.
  bool is_supported() const {
    if (__atomic_load_n(&was_supported, __ATOMIC_RELAXED)) return true;
    if (!features_of_this_processor().includes(needs)) return false;
    if ((needs.words[kSavedState] & kTileState) != 0 && !request_tiles()) return false;
    __atomic_store_n(&was_supported, true, __ATOMIC_RELAXED);
    return true;
  }

  Entry entry;
  decltype(Context::custom_call) custom_call;
  Features needs;
  bool needs_workspace;
  bool flushes_subnormals;
  int64_t scratch_offset, scratch_bytes;  // Of the caller's part of the workspace.
  int64_t stack_bytes;

  // Each library has this folder in a namespace of its own.
  static constinit inline Crew crew;
  static constinit inline bool was_supported = false;
};

}  // namespace rabbet::support
