#include "support/context.h"

#include "support/fork.h"

using rabbet::support::Context;

void rabbet_parallel_for(Context* context, rabbet::support::Task task, void* closure, int64_t count) {
  rabbet_share(context, task, closure, count, context->threads);
}

void rabbet_share(Context* context, rabbet::support::Task task, void* closure, int64_t count, int64_t most_threads) {
  const int64_t threads = most_threads < context->threads ? most_threads : context->threads;
  if (count > 1 && threads > 1) {
    context->parallel_for(context, task, closure, count, threads);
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
    serial.threads = 1;
    for (int64_t i = begin; i < end && __atomic_load_n(serial.cancelled, __ATOMIC_RELAXED) == 0; ++i)
      loop.trip(loop.closure, i, workspace, &serial);
  };
  rabbet_parallel_for(context, run_trips, &whole, count);
}

int32_t rabbet_custom_call(Context* context, int64_t site, void* const* buffers) {
  return context->custom_call(context, site, buffers);
}

void rabbet_fork(rabbet::support::Fork* fork, rabbet::support::Task task, void* closure, int64_t tiles,
                 int64_t kernel) {
  fork->branches[fork->count++] = {task, closure, tiles, kernel};
}

void rabbet_join(Context* context, rabbet::support::Fork* fork) {
  fork->run(context->threads,
            [&](auto task, void* closure, int64_t tiles) { rabbet_parallel_for(context, task, closure, tiles); });
}
