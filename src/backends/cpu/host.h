#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <vector>

#include "backends/cpu/stopwatch.h"
#include "runtime/backend.h"
#include "support/context.h"

namespace rabbet::cpu {

using CustomCalls = std::vector<std::unique_ptr<runtime::CustomCall>>;

// What one run's generated code calls back into.
struct Host {
  // The context's scratch and kept packs are left to the caller.
  support::Context context();
  // Records whether this thread has met subnormals. The FPU's sticky flags are per thread, so each worker calls this
  // after its share of the work.
  void note_subnormals();

  std::atomic<int64_t>* site;  // See kernel/lower/sites.h. Generated code needs this to be the first field.
  const CustomCalls& calls;
  const runtime::UserData* user_data;
  const std::atomic<int32_t>& cancelled;
  uint64_t callers_float_mode;
  support::ThreadRange thread_range;  // The workspace has scratch for each of its threads.
  Stopwatch stopwatch;
  bool watches_subnormals;
  std::atomic<bool> met_subnormals = false;
  std::exception_ptr failure;
};

// The address of a function that generated code may name, or null.
void* find_symbol(const char* name);

}  // namespace rabbet::cpu
