#include "support/context.h"

namespace rabbet::support {
namespace {

// Takes from the left run unless the right one is strictly before it. Loops end by position alone, so any answers
// from `before` give a permutation.
void merge_runs(Comparator before, void* closure, const int64_t* left, const int64_t* middle, const int64_t* end,
                int64_t* out) {
  const int64_t* right = middle;
  const bool long_and_in_order = middle - left >= 8 && right != end && before(closure, *right, middle[-1]) == 0;
  while (!long_and_in_order && left != middle && right != end) {
    const bool take_right = before(closure, *right, *left) != 0;
    *out++ = take_right ? *right : *left;
    right += take_right ? 1 : 0;
    left += take_right ? 0 : 1;
  }
  while (left != middle) *out++ = *left++;
  while (right != end) *out++ = *right++;
}

void merge_sort(Comparator before, void* closure, int64_t first, int64_t count, int64_t* order, int64_t* spare) {
  bool ends_in_spare = false;
  for (int64_t run = 1; run < count; run *= 2) ends_in_spare = !ends_in_spare;
  int64_t* from = ends_in_spare ? spare : order;
  int64_t* to = ends_in_spare ? order : spare;
  for (int64_t i = 0; i < count; ++i) from[i] = first + i;
  for (int64_t run = 1; run < count; run *= 2) {
    for (int64_t start = 0; start < count; start += 2 * run) {
      const int64_t middle = start + run < count ? start + run : count;
      const int64_t end = middle + run < count ? middle + run : count;
      merge_runs(before, closure, from + start, from + middle, from + end, to + start);
    }
    int64_t* const merged = to;
    to = from;
    from = merged;
  }
}

}  // namespace

}  // namespace rabbet::support

using rabbet::support::Context;

void rabbet_parallel_for(Context* context, rabbet::support::Task task, void* closure, int64_t count) {
  if (count > 1 && context->parallel_for != nullptr) {
    context->parallel_for(context, task, closure, count);
  } else if (count > 0) {
    task(closure, 0, 0, count);
  }
}

void rabbet_for_all(Context* context, rabbet::support::Trip trip, void* closure, int64_t count,
                    int64_t workspace_bytes) {
  struct Loop {
    Context* context;
    rabbet::support::Trip trip;
    void* closure;
    int64_t workspace_bytes;
  } whole = {context, trip, closure, workspace_bytes};
  const auto run_trips = [](void* shared, int64_t worker, int64_t begin, int64_t end) {
    const Loop& loop = *static_cast<Loop*>(shared);
    Context serial = *loop.context;
    char* const workspace = serial.scratch != nullptr ? serial.scratch[worker] : nullptr;
    char* const rest = workspace + loop.workspace_bytes;
    serial.scratch = &rest;
    serial.parallel_for = nullptr;
    for (int64_t i = begin; i < end && __atomic_load_n(serial.cancelled, __ATOMIC_RELAXED) == 0; ++i)
      loop.trip(loop.closure, i, workspace, &serial);
  };
  rabbet_parallel_for(context, run_trips, &whole, count);
}

int32_t rabbet_custom_call(Context* context, int64_t site, void* const* buffers) {
  return context->custom_call(context, site, buffers);
}

void rabbet_sort_indices(rabbet::support::Comparator before, void* closure, int64_t first, int64_t count,
                         int64_t* order, int64_t* spare) {
  rabbet::support::merge_sort(before, closure, first, count, order, spare);
}
