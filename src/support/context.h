#pragma once

#include <cstdint>

// This folder is the library that generated code calls: the thread pool, sorts, FFTs and copies. It is
// freestanding and allocates nothing. This file is the contract between generated code and whatever hosts it.

namespace rabbet::support {

// Within one parallel-for, no two calls that run at once have the same `worker`.
using Task = void (*)(void* closure, int64_t worker, int64_t begin, int64_t end);

inline constexpr int kMostThreads = 512;

// The threads of a pool that a job may use: its caller, in the place of thread `first`, and those after that. Callers
// whose ranges do not overlap leave each other's threads alone.
struct ThreadRange {
  int first = 0, size = kMostThreads;
};

// Memory for the whole packed right operand of a GEMM, which outlasts the run. Where it is absent, each tile packs its
// own blocks. A GEMM that finds it empty fills it, and then changes its state.
struct KeptPack {
  static constexpr int64_t kAbsent = 0, kEmpty = 1, kFilled = 2;

  char* data = nullptr;
  int64_t state = kAbsent;
};

struct Context {
  // Loops and long steps poll this flag, and return kCancelled once it is not zero. Generated code relies on its being
  // the first field.
  const volatile int32_t* cancelled;
  // Where each worker keeps its tiles, aligned to 64 bytes. The program fixes their size, and the host how many workers
  // there are. A nested job has none.
  char* const* scratch;
  // Calls `task` on disjoint, non-empty ranges that cover [0, count), with workers below `most_threads`. A task may
  // call it again. It is not called unless there are several `threads`.
  void (*parallel_for)(Context* context, Task task, void* closure, int64_t count, int64_t most_threads);
  int64_t threads;
  // Runs the program's custom call number `site` on its operands, then its results. Anything but 0 ends the run.
  int32_t (*custom_call)(Context* context, int64_t site, void* const* buffers);
  KeptPack* kept_packs;  // One for each that the program's plan lists.
  void* host;
};

inline constexpr int32_t kOk = 0, kCancelled = 1, kCustomCallFailed = 2;

// A program. `buffers` lists its parameters, its results and its constants; `workspace` is aligned to 64 bytes.
using Entry = int32_t (*)(void* const* buffers, void* workspace, Context* context);

// A precompiled routine, such as a sort, which serves any shape. `buffers` lists operands, then results.
using Routine = void (*)(const int64_t* parameters, void* const* buffers, Context* context);

// One iteration of a parallel loop that has loops of its own. Its context has one thread, and what is left of that
// thread's scratch.
using Trip = void (*)(void* closure, int64_t number, void* workspace, Context* context);

// Routines align their scratch memory themselves, and ask for this much more to do so.
inline constexpr int64_t kScratchAlignment = 64;

// The address of a function of this folder that generated code may name, or null.
void* find_symbol(const char* name);

}  // namespace rabbet::support

extern "C" {
void rabbet_parallel_for(rabbet::support::Context* context, rabbet::support::Task task, void* closure, int64_t count);
// The same with at most `most_threads`, for a task that uses none of the context's scratch.
void rabbet_share(rabbet::support::Context* context, rabbet::support::Task task, void* closure, int64_t count,
                  int64_t most_threads);
// Each trip has the first `workspace_bytes` of its worker's scratch. Trips are skipped once the run is cancelled.
void rabbet_for_all(rabbet::support::Context* context, rabbet::support::Trip trip, void* closure, int64_t count,
                    int64_t workspace_bytes);
int32_t rabbet_custom_call(rabbet::support::Context* context, int64_t site, void* const* buffers);
// A parallel memcpy and fill. `element` has `width` bytes, a power of two up to 16.
void rabbet_copy(rabbet::support::Context* context, void* to, const void* from, int64_t bytes);
void rabbet_fill(rabbet::support::Context* context, void* to, const void* element, int64_t width, int64_t bytes);
}
