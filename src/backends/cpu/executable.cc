#include "backends/cpu/executable.h"

#include <chrono>
#include <exception>

#include "backends/cpu/profile.h"
#include "base/cancellation.h"
#include "base/stack.h"
#include "base/thread_pool.h"
#include "codegen/codegen.h"
#include "support/context.h"
#include "support/processor.h"

namespace rabbet::cpu {
namespace {

using CustomCalls = std::vector<std::unique_ptr<runtime::CustomCall>>;

// What one run's generated code calls back into.
struct Host {
  const CustomCalls& calls;
  const runtime::UserData* user_data;
  const std::atomic<int32_t>& cancelled;
  uint64_t callers_float_mode;
  ThreadPool& pool;
  int64_t threads;  // The most that may work at once. The workspace has scratch for them.
  Stopwatch stopwatch;
  std::exception_ptr failure;
};

void parallel_for(support::Context* context, support::Task task, void* closure, int64_t count) {
  const Host& host = *static_cast<Host*>(context->host);
  ThreadPool& pool = host.pool;
  if (host.threads >= pool.threads()) {
    pool.parallel_for(count, [&](int64_t worker, int64_t begin, int64_t end) { task(closure, worker, begin, end); });
    return;
  }
  const int64_t shares = std::min(host.threads, count);
  pool.parallel_for(
      shares, [&](int64_t begin, int64_t end) { task(closure, begin, count * begin / shares, count * end / shares); });
}

// A nest whose tiles are left undone once the run is cancelled. Its caller then returns, so nothing reads the gaps.
struct Nest {
  static void run(void* self, int64_t worker, int64_t begin, int64_t end) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::nanoseconds kBetweenPolls = std::chrono::milliseconds(20);
    const Nest& nest = *static_cast<Nest*>(self);
    for (int64_t tiles = 1; begin < end && nest.cancelled.load(std::memory_order_relaxed) == 0;) {
      if (tiles >= end - begin) return nest.task(nest.closure, worker, begin, end);
      const Clock::time_point start = Clock::now();
      nest.task(nest.closure, worker, begin, begin + tiles);
      begin += tiles;
      tiles = std::max<int64_t>(1, tiles * kBetweenPolls / (Clock::now() - start + Clock::duration(1)));
    }
  }

  support::Task task;
  void* closure;
  const std::atomic<int32_t>& cancelled;
};

void run_nest(support::Context* context, support::Task task, void* closure, int64_t tiles) {
  Nest nest = {task, closure, static_cast<Host*>(context->host)->cancelled};
  parallel_for(context, &Nest::run, &nest, tiles);
}

int32_t custom_call(support::Context* context, int64_t site, void* const* buffers) {
  Host& host = *static_cast<Host*>(context->host);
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

void mark(support::Context* context, int64_t kernel) { static_cast<Host*>(context->host)->stopwatch.mark(kernel); }

// Only this host profiles and cancels, so the support library does without.
void* find_symbol(const char* name) {
  if (name == std::string_view(kernel::kMarkName)) return reinterpret_cast<void*>(mark);
  if (name == std::string_view(kernel::kParallelForName)) return reinterpret_cast<void*>(run_nest);
  return support::find_symbol(name);
}

CustomCalls bind_all(const Image& image) {
  CustomCalls calls;
  for (const GraphPtr& holder : image.custom_calls) calls.push_back(runtime::bind_custom_call(*holder->nodes.back()));
  return calls;
}

class Executable final : public runtime::Executable {
 public:
  explicit Executable(Image image)
      : image_(std::move(image)),
        calls_(bind_all(image_)),
        code_(image_.objects, &find_symbol, image_.name),
        entry_(reinterpret_cast<support::Entry>(code_.address_of(kernel::kEntryName))),
        float_mode_(support::standard_float_mode(image_.flushes_subnormals)),
        stack_bytes_(image_.stack_bytes()) {}

  runtime::Footprint footprint() const override {
    runtime::Footprint footprint = {.workspace_bytes = image_.scratch_offset() + workers_ * image_.scratch_bytes,
                                    .code_bytes = code_.bytes()};
    for (const Literal& constant : image_.constants) footprint.constant_bytes += constant.type().bytes();
    return footprint;
  }
  bool is_short() const override { return image_.is_short; }
  std::span<const runtime::Kernel> kernels() const override { return image_.kernels; }
  void save(ArchiveWriter& archive) const override { write_image(image_, archive); }
  bool is_provisional() const override { return image_.is_provisional; }

  void run(const runtime::Invocation& invocation) const override {
    with_stack(stack_bytes_, [&] { enter(invocation); });
  }

 private:
  void enter(const runtime::Invocation& invocation) const {
    const std::vector<Literal>& constants = image_.constants;
    std::vector<void*> with_constants;
    if (!constants.empty()) with_constants.assign(invocation.buffers.begin(), invocation.buffers.end());
    for (const Literal& constant : constants) with_constants.push_back(const_cast<std::byte*>(constant.data()));

    static const std::atomic<int32_t> never = 0;
    const std::atomic<int32_t>& cancelled = invocation.cancelled != nullptr ? *invocation.cancelled : never;
    const support::ScopedFloatMode mode(float_mode_);
    ThreadPool& pool = invocation.pool != nullptr ? *invocation.pool : ThreadPool::shared();
    const int threads = invocation.threads > 0 ? std::min(invocation.threads, workers_) : workers_;
    Host host = {calls_, invocation.user_data, cancelled, mode.outer(), pool, threads, Stopwatch(invocation.times)};
    std::vector<char*> scratch(image_.scratch_bytes > 0 ? threads : 0);
    for (int64_t i = 0; i < std::ssize(scratch); ++i)
      scratch[i] = static_cast<char*>(invocation.workspace) + image_.scratch_offset() + i * image_.scratch_bytes;
    support::Context context = {.cancelled = reinterpret_cast<const int32_t*>(&cancelled),
                                .scratch = scratch.data(),
                                .parallel_for = parallel_for,
                                .custom_call = custom_call,
                                .host = &host};
    const int32_t status =
        entry_(constants.empty() ? invocation.buffers.data() : with_constants.data(), invocation.workspace, &context);
    if (host.failure) std::rethrow_exception(host.failure);
    if (status != support::kOk) throw Error(ErrorCode::Cancelled, "the run was cancelled");
  }

  Image image_;
  CustomCalls calls_;
  codegen::LoadedCode code_;
  support::Entry entry_;
  uint64_t float_mode_;
  int64_t stack_bytes_;
  // It is this process's choice, so saved code serves a machine with any number of cores.
  int workers_ = ThreadPool::shared().threads();
};

}  // namespace

std::unique_ptr<runtime::Executable> load_image(Image image) { return std::make_unique<Executable>(std::move(image)); }

}  // namespace rabbet::cpu
