#include "backends/cpu/executable.h"

#include <chrono>
#include <exception>

#include "backends/cpu/borrowed_packs.h"
#include "backends/cpu/profile.h"
#include "backends/cpu/race.h"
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
  // Each thread has sticky flags of its own, so each calls this after its share of the work.
  void note_subnormals() {
    if (watches_subnormals && support::take_subnormal_flags()) met_subnormals.store(true, std::memory_order_relaxed);
  }

  const CustomCalls& calls;
  const runtime::UserData* user_data;
  const std::atomic<int32_t>& cancelled;
  uint64_t callers_float_mode;
  ThreadPool& pool;
  int64_t threads;  // The most that may work at once. The workspace has scratch for them.
  Stopwatch stopwatch;
  bool watches_subnormals;
  std::atomic<bool> met_subnormals = false;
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

  support::Task task;
  void* closure;
  Host& host;
};

void run_nest(support::Context* context, support::Task task, void* closure, int64_t tiles) {
  Nest nest = {task, closure, *static_cast<Host*>(context->host)};
  parallel_for(context, &Nest::run, &nest, tiles);
}

int32_t custom_call(support::Context* context, int64_t site, void* const* buffers) {
  Host& host = *static_cast<Host*>(context->host);
  host.note_subnormals();  // A change of mode clears the flags.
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

// An image's objects, linked into this process.
struct Code {
  explicit Code(const Image& image)
      : loaded(image.objects, &find_symbol, image.name),
        entry(reinterpret_cast<support::Entry>(loaded.address_of(kernel::kEntryName))),
        stack_bytes(image.stack_bytes()) {}

  codegen::LoadedCode loaded;
  support::Entry entry;
  int64_t stack_bytes;
};

// The variant of an image that avoids assists. It has the same buffers and custom calls.
class AssistFreeCode {
 public:
  AssistFreeCode(const Image& plain, Recompile recompile) : plain_(plain), recompile_(std::move(recompile)) {}

  // The first thread to ask compiles it. This gives null to the others meanwhile, and for good if that fails, as the
  // plain code gives the same results.
  const Code* get() {
    if (!is_claimed_.exchange(true)) compile();
    return ready_;
  }
  int64_t bytes() const { return ready_ != nullptr ? code_->loaded.bytes() : 0; }

 private:
  void compile() try {
    with_compiler_stack([&] {
      const support::ScopedFloatMode mode(support::standard_float_mode(/*flushes_subnormals=*/false));
      const Image image = recompile_(*plain_.source);
      // Callers have sized the workspace for the plain code.
      if (image.workspace_bytes <= plain_.workspace_bytes && image.scratch_bytes <= plain_.scratch_bytes)
        ready_ = &code_.emplace(image);
    });
  } catch (const std::exception& error) {
    warn(text("{} stays slow on subnormal numbers, as compiling it for them failed: {}", plain_.name, error.what()));
  }

  const Image& plain_;
  Recompile recompile_;
  std::atomic<bool> is_claimed_ = false;
  std::optional<Code> code_;
  std::atomic<const Code*> ready_ = nullptr;
};

// A rough fit to the programs of benchmarks/workloads.py on a Zen 3. It only has to be right to within a few times.
double seconds_to_compile(const Image& image) {
  double seconds = 5e-3;
  for (const std::string& object : image.objects) seconds += 4e-6 * static_cast<double>(object.size());
  return seconds;
}

class Executable final : public runtime::Executable {
 public:
  Executable(Image image, Recompile recompile)
      : image_(std::move(image)),
        calls_(bind_all(image_)),
        code_(image_),
        assist_free_(image_, std::move(recompile)),
        race_(seconds_to_compile(image_)),
        float_mode_(support::standard_float_mode(image_.flushes_subnormals)) {
    for (const Literal& constant : image_.constants) constants_.emplace_back(constant.data(), nullptr);
  }

  runtime::Footprint footprint() const override {
    runtime::Footprint footprint = {.workspace_bytes = image_.scratch_offset() + workers_ * image_.scratch_bytes,
                                    .code_bytes = code_.loaded.bytes() + assist_free_.bytes()};
    for (const Literal& constant : image_.constants) footprint.constant_bytes += constant.type().bytes();
    return footprint;
  }
  bool is_short() const override { return image_.is_short; }
  bool keeps_packs() const override { return !image_.kept_packs.empty(); }
  std::span<const runtime::Kernel> kernels() const override { return image_.kernels; }
  void save(ArchiveWriter& archive) const override { write_image(image_, archive); }
  bool is_provisional() const override { return image_.is_provisional; }

  void run(const runtime::Invocation& invocation) const override {
    const Code* other = race_.choose() == Variant::AssistFree ? assist_free_.get() : nullptr;
    const Code& code = other != nullptr ? *other : code_;
    with_stack(code.stack_bytes, [&] {
      if (image_.source) {
        enter_race(code, invocation);
      } else {
        enter(code, invocation);
      }
    });
  }

 private:
  void enter_race(const Code& code, const runtime::Invocation& invocation) const {
    using Clock = std::chrono::steady_clock;
    // A short program would feel the reading of the clock.
    const bool is_timed = race_.is_on() || !image_.is_short;
    support::take_subnormal_flags();  // These are the caller's.
    const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
    const bool met_subnormals = enter(code, invocation);
    const std::chrono::duration<double> taken = is_timed ? Clock::now() - start : Clock::duration();
    race_.record(&code == &code_ ? Variant::Plain : Variant::AssistFree, taken.count(), met_subnormals);
  }

  // Returns whether the run met subnormals, if the image has a second variant to turn to.
  bool enter(const Code& code, const runtime::Invocation& invocation) const {
    const std::vector<Literal>& constants = image_.constants;
    std::vector<void*> with_constants;
    if (!constants.empty()) with_constants.assign(invocation.buffers.begin(), invocation.buffers.end());
    for (const Literal& constant : constants) with_constants.push_back(const_cast<std::byte*>(constant.data()));

    static const std::atomic<int32_t> never = 0;
    const std::atomic<int32_t>& cancelled = invocation.cancelled != nullptr ? *invocation.cancelled : never;
    const support::ScopedFloatMode mode(float_mode_);
    ThreadPool& pool = invocation.pool != nullptr ? *invocation.pool : ThreadPool::shared();
    const int threads = invocation.threads > 0 ? std::min(invocation.threads, workers_) : workers_;
    Host host = {calls_,
                 invocation.user_data,
                 cancelled,
                 mode.outer(),
                 pool,
                 threads,
                 Stopwatch(invocation.times),
                 image_.source.has_value()};
    std::vector<char*> scratch(image_.scratch_bytes > 0 ? threads : 0);
    for (int64_t i = 0; i < std::ssize(scratch); ++i)
      scratch[i] = static_cast<char*>(invocation.workspace) + image_.scratch_offset() + i * image_.scratch_bytes;
    BorrowedPacks packs(image_.kept_packs, invocation, constants_);
    support::Context context = {.cancelled = reinterpret_cast<const int32_t*>(&cancelled),
                                .scratch = scratch.data(),
                                .parallel_for = parallel_for,
                                .custom_call = custom_call,
                                .kept_packs = packs.slots(),
                                .host = &host};
    const int32_t status = code.entry(constants.empty() ? invocation.buffers.data() : with_constants.data(),
                                      invocation.workspace, &context);
    if (host.failure) std::rethrow_exception(host.failure);
    if (status != support::kOk) throw Error(ErrorCode::Cancelled, "the run was cancelled");
    host.note_subnormals();
    return host.met_subnormals;
  }

  Image image_;
  std::deque<runtime::Storage> constants_;  // The image's, as the PackCache knows them.
  CustomCalls calls_;
  Code code_;
  mutable AssistFreeCode assist_free_;
  mutable Race race_;
  uint64_t float_mode_;
  // It is this process's choice, so saved code serves a machine with any number of cores.
  int workers_ = ThreadPool::shared().threads();
};

}  // namespace

std::unique_ptr<runtime::Executable> load_image(Image image, Recompile recompile) {
  return std::make_unique<Executable>(std::move(image), std::move(recompile));
}

}  // namespace rabbet::cpu
