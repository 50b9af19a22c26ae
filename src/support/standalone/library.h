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
    const uintptr_t aligned = (reinterpret_cast<uintptr_t>(workspace) + kScratchAlignment - 1) & -kScratchAlignment;
    const int32_t never = 0;
    const auto parallel_for = [](Context*, Task task, void* closure, int64_t count) {
      crew.parallel_for(task, closure, count);
    };
    Context context = {&never, parallel_for, custom_call, reinterpret_cast<void*>(aligned)};
    const ScopedFloatMode mode(standard_float_mode(flushes_subnormals));
    entry(buffers, context.host, &context);
    return kDone;
  }

  int set_threads(int threads) const { return crew.resize(threads, standard_float_mode(flushes_subnormals)); }

  // Asking takes microseconds in a virtual machine.
  bool is_supported() const {
    if (__atomic_load_n(&was_supported, __ATOMIC_RELAXED)) return true;
    if (!features_of_this_processor().includes(needs)) return false;
    __atomic_store_n(&was_supported, true, __ATOMIC_RELAXED);
    return true;
  }

  Entry entry;
  decltype(Context::custom_call) custom_call;  // The context's host is the workspace.
  Features needs;
  bool needs_workspace;
  bool flushes_subnormals;

  // Each library has this folder in a namespace of its own.
  static constinit inline Crew crew;
  static constinit inline bool was_supported = false;
};

}  // namespace rabbet::support
