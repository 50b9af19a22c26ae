#include "backends/cpu/host.h"

#include <chrono>

#include "base/cancellation.h"
#include "base/thread_pool.h"
#include "kernel/lower/lower.h"
#include "support/fork.h"
#include "support/processor.h"

namespace rabbet::cpu {
namespace {

Host& host_of(support::Context* context) { return *static_cast<Host*>(context->host); }

struct Job {
  support::Task task;
  void* closure;
  Host& host;
};

void share_out(support::Task wrapper, Job job, int64_t count, int64_t most_threads) {
  if (job.host.stopwatch.predicted_cores() > 0) return job.host.stopwatch.predict(wrapper, &job, count, most_threads);
  ThreadPool::shared().run(job.host.thread_range, most_threads, wrapper, &job, count);
}

void parallel_for(support::Context* context, support::Task task, void* closure, int64_t count, int64_t most_threads) {
  const auto run = [](void* shared, int64_t worker, int64_t begin, int64_t end) {
    const Job& job = *static_cast<Job*>(shared);
    job.task(job.closure, worker, begin, end);
    job.host.note_subnormals();
  };
  share_out(run, {task, closure, host_of(context)}, count, most_threads);
}

// Runs tiles in batches of about 20 ms, and polls for cancellation between them. Cancelling leaves tiles undone, but
// the nest's caller then returns, so nothing reads the gaps.
void run_tiles(void* shared, int64_t worker, int64_t begin, int64_t end) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::nanoseconds kBetweenPolls = std::chrono::milliseconds(20);
  const Job& nest = *static_cast<Job*>(shared);
  for (int64_t tiles = 1; begin < end && nest.host.cancelled.load(std::memory_order_relaxed) == 0;) {
    if (tiles >= end - begin) {
      nest.task(nest.closure, worker, begin, end);
      break;
    }
    const Clock::time_point start = Clock::now();
    nest.task(nest.closure, worker, begin, begin + tiles);
    begin += tiles;
    tiles = std::max<int64_t>(1, tiles * kBetweenPolls / (Clock::now() - start + Clock::duration(1)));
  }
  nest.host.note_subnormals();
}

void run_nest(support::Context* context, support::Task task, void* closure, int64_t tiles) {
  share_out(run_tiles, {task, closure, host_of(context)}, tiles, context->threads);
}

// A branch of a fork that adds up the time that its tiles take.
struct TimedBranch {
  static void run(void* self, int64_t worker, int64_t begin, int64_t end) {
    auto& [branch, ticks] = *static_cast<TimedBranch*>(self);
    const auto start = std::chrono::steady_clock::now();
    branch.task(branch.closure, worker, begin, end);
    ticks += (std::chrono::steady_clock::now() - start).count();
  }

  support::Fork::Branch branch;
  std::atomic<int64_t> ticks = 1;
};

void join(support::Context* context, support::Fork* fork) {
  const auto run = [&] {
    fork->run(context->threads,
              [&](auto task, void* closure, int64_t tiles) { run_nest(context, task, closure, tiles); });
  };
  if (fork->branches[0].kernel < 0) return run();
  std::vector<TimedBranch> timed(fork->count);
  for (int64_t i = 0; i < fork->count; ++i) {
    timed[i].branch = fork->branches[i];
    fork->branches[i] = {&TimedBranch::run, &timed[i], timed[i].branch.tiles};
  }
  run();
  std::vector<Stopwatch::Share> shares;
  shares.reserve(timed.size());
  for (const auto& [branch, ticks] : timed) shares.push_back({branch.kernel, static_cast<double>(ticks)});
  host_of(context).stopwatch.divide(shares);
}

int32_t custom_call(support::Context* context, int64_t site, void* const* buffers) {
  Host& host = host_of(context);
  host.note_subnormals();  // Changing the float mode clears the sticky flags.
  const support::ScopedFloatMode mode(host.callers_float_mode);
  try {
    throw_if_cancelled(&host.cancelled);
    host.calls[site]->run(buffers, host.user_data);
    return support::kOk;
  } catch (...) {
    if (!host.failure) host.failure = std::current_exception();
    return support::kCustomCallFailed;
  }
}

void mark(support::Context* context, int64_t kernel) {
  Stopwatch& stopwatch = host_of(context).stopwatch;
  kernel == kernel::kLeave ? stopwatch.leave() : stopwatch.enter(kernel);
}

}  // namespace

support::Context Host::context() {
  return {.cancelled = reinterpret_cast<const int32_t*>(&cancelled),
          .parallel_for = parallel_for,
          .threads = stopwatch.predicted_cores() > 0 ? stopwatch.predicted_cores() : thread_range.size,
          .custom_call = custom_call,
          .host = this};
}

void Host::note_subnormals() {
  if (watches_subnormals && support::take_subnormal_flags()) met_subnormals.store(true, std::memory_order_relaxed);
}

// The JIT's host supplies these functions itself, as the support library has no profiling or cancellation.
void* find_symbol(const char* name) {
  if (name == std::string_view(kernel::kMarkName)) return reinterpret_cast<void*>(mark);
  if (name == std::string_view(kernel::kParallelForName)) return reinterpret_cast<void*>(run_nest);
  if (name == std::string_view(kernel::kJoinName)) return reinterpret_cast<void*>(join);
  return support::find_symbol(name);
}

}  // namespace rabbet::cpu
