#include "support/dispatch.h"

#include <cstring>

#include "support/fft.h"
#include "support/fork.h"
#include "support/merge_sort.h"
#include "support/segments.h"
#include "support/sort.h"

namespace rabbet::support {

const Routines* routines_at(Level level) {
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw");
  if (level == Level::Avx512 && avx512) return &kAvx512Routines;
  if (level == Level::Avx2 && avx2) return &kAvx2Routines;
#endif
  return level == Level::Baseline ? &kBaselineRoutines : nullptr;
}

void* find_symbol(const char* name) {
  struct Symbol {
    const char* name;
    void* address;
  };
  const Symbol symbols[] = {
      {"rabbet_parallel_for", reinterpret_cast<void*>(rabbet_parallel_for)},
      {"rabbet_share", reinterpret_cast<void*>(rabbet_share)},
      {"rabbet_fork", reinterpret_cast<void*>(rabbet_fork)},
      {"rabbet_join", reinterpret_cast<void*>(rabbet_join)},
      {"rabbet_for_all", reinterpret_cast<void*>(rabbet_for_all)},
      {"rabbet_custom_call", reinterpret_cast<void*>(rabbet_custom_call)},
      {"rabbet_copy", reinterpret_cast<void*>(rabbet_copy)},
      {"rabbet_fill", reinterpret_cast<void*>(rabbet_fill)},
      {"rabbet_sort_indices", reinterpret_cast<void*>(rabbet_sort_indices)},
      {"rabbet_bucket", reinterpret_cast<void*>(rabbet_bucket)},
      {"rabbet_find_segments", reinterpret_cast<void*>(rabbet_find_segments)},
      {"rabbet_sort", reinterpret_cast<void*>(rabbet_sort)},
      {"rabbet_top_k", reinterpret_cast<void*>(rabbet_top_k)},
      {"rabbet_fft_pass", reinterpret_cast<void*>(rabbet_fft_pass)},
      {"rabbet_fft_untangle", reinterpret_cast<void*>(rabbet_fft_untangle)},
  };
  for (const Symbol& symbol : symbols) {
    if (std::strcmp(symbol.name, name) == 0) return symbol.address;
  }
  return nullptr;
}

static const Routines& best_routines() {
  if (const Routines* routines = routines_at(Level::Avx512)) return *routines;
  if (const Routines* routines = routines_at(Level::Avx2)) return *routines;
  return kBaselineRoutines;
}

}  // namespace rabbet::support

using rabbet::support::best_routines;
using rabbet::support::Context;

void rabbet_sort(const int64_t* parameters, void* const* buffers, Context* context) {
  best_routines().sort(parameters, buffers, context);
}

void rabbet_top_k(const int64_t* parameters, void* const* buffers, Context* context) {
  best_routines().top_k(parameters, buffers, context);
}

void rabbet_fft_pass(const int64_t* parameters, void* const* buffers, Context* context) {
  best_routines().fft_pass(parameters, buffers, context);
}

void rabbet_fft_untangle(const int64_t* parameters, void* const* buffers, Context* context) {
  best_routines().fft_untangle(parameters, buffers, context);
}
