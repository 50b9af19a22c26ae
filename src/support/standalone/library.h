#pragma once

#include <cstddef>

#include "support/pool.h"
#include "support/standalone/features.h"

// All that hosts the programs of an exported library. Each library has this folder in a namespace of its own.

namespace rabbet::support {

struct Library {
  int set_threads(int threads) const { return pool.resize(threads, worker_memory); }

  // Asking takes microseconds in a virtual machine.
  bool is_supported() const {
    if (__atomic_load_n(&was_supported, __ATOMIC_RELAXED)) return true;
    if (!features_of_this_processor().includes(needs)) return false;
    if ((needs.words[kSavedState] & kTileState) != 0 && !request_tiles()) return false;
    __atomic_store_n(&was_supported, true, __ATOMIC_RELAXED);
    return true;
  }

  // The `share` of support/portable/batch.h. Each thread runs whole slices, with its scratch as their workspace. The
  // last few are left to run one by one, when all the threads can help with each.
  template <typename Slice>
  static size_t share_slices(const Slice* slice, void* const* arrays, size_t first, size_t count, char* workspace) {
    const auto threads = static_cast<size_t>(pool.threads());
    count -= count % threads;
    if (threads == 1 || count < slice->worth_sharing) return 0;
    struct Job {
      const Slice& slice;
      void* const* arrays;
      size_t first;
      char* workspace;
    } job = {*slice, arrays, first, workspace};
    const Task run_slices = [](void* shared, int64_t worker, int64_t begin, int64_t end) {
      const Job& job = *static_cast<Job*>(shared);
      char* const own = worker == 0 ? job.workspace : pool.own_scratch();
      for (int64_t i = begin; i < end; ++i) job.slice.run(job.arrays, job.first + i * job.slice.rows, own, false);
    };
    pool.run({}, pool.threads(), run_slices, &job, static_cast<int64_t>(count));
    return count;
  }

  Features needs;
  Pool::WorkerMemory worker_memory;

  static constinit inline Pool pool;
  static constinit inline bool was_supported = false;
};

struct ExportedProgram {
  void run(const uint64_t* buffers, char* workspace, bool may_use_threads) const {
    const int32_t never = 0;
    char* scratch[kMostThreads];
    scratch[0] = workspace + scratch_offset;
    const int threads = may_use_threads ? Library::pool.threads() : 1;
    Context context = {&never, scratch, parallel_for, threads, custom_call, nullptr, scratch};
    const ScopedFloatMode mode(standard_float_mode(flushes_subnormals));
    entry(reinterpret_cast<void* const*>(buffers), workspace, &context);
  }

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
      if (worker != 0 && !Library::pool.is_nested()) job.scratch[worker] = Library::pool.own_scratch();
      job.task(job.closure, worker, begin, end);
    };
    Library::pool.run({}, most_threads, join, &job, count);
  }

  Entry entry;
  decltype(Context::custom_call) custom_call;
  bool flushes_subnormals;
  int64_t scratch_offset;  // In the workspace, of the caller's scratch.
};

}  // namespace rabbet::support
