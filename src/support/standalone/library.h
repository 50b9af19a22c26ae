#pragma once

#include "support/pool.h"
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
    char* scratch[kMostThreads];
    scratch[0] = aligned + scratch_offset;
    Context context = {&never, scratch, parallel_for, pool.threads(), custom_call, nullptr, scratch};
    const ScopedFloatMode mode(standard_float_mode(flushes_subnormals));
    entry(buffers, aligned, &context);
    return kDone;
  }

  int set_threads(int threads) const { return pool.resize(threads, {stack_bytes, scratch_bytes}); }

  // The size of a caller's workspace is fixed in the library's header, so that has only the caller's scratch. Each
  // other thread's is on its stack, and it enters that in the run's table as it joins a job.
  static void parallel_for(Context* context, Task task, void* closure, int64_t count, int64_t most_threads) {
    struct Job {
      char** scratch;
      Task task;
      void* closure;
    } job = {static_cast<char**>(context->host), task, closure};
    const Task join = [](void* shared, int64_t worker, int64_t begin, int64_t end) {
      const Job& job = *static_cast<Job*>(shared);
      if (worker != 0 && !pool.is_nested()) job.scratch[worker] = pool.own_scratch();
      job.task(job.closure, worker, begin, end);
    };
    pool.run({}, most_threads, join, &job, count);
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
  static constinit inline Pool pool;
  static constinit inline bool was_supported = false;
};

}  // namespace rabbet::support
