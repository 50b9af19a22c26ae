#include "backends/cpu/upgrade.h"

#include <cstdlib>
#include <mutex>
#include <thread>

#include "base/per_process.h"
#include "base/trace.h"
#include "runtime/work_queue.h"
#include "support/processor.h"

namespace rabbet::cpu {
namespace {

// A program is upgraded once it has run for this fraction of its estimated compile time. A factor of 1 would at worst
// double the cost; this is lower because compilation often has a spare core.
constexpr double kPatience = 0.25;

struct Background {
  static Background& shared() {
    static auto& instance = *new PerProcess<Background>;
    return instance.get();
  }

  runtime::WorkQueue queue{1};
  std::mutex compiling;
  std::atomic<int32_t> cancellers = 0;
  std::atomic<uint64_t> cancellations = 0;  // A request is void once this has changed.
};

}  // namespace

Upgrade::Upgrade(const Image& first, std::shared_ptr<const Code> code, Recompile recompile)
    : source_(first.source.value()),
      first_code_(std::move(code)),
      recompile_(std::move(recompile)),
      patience_(std::chrono::duration_cast<Clock::duration>(kPatience * first.time_to_compile)),
      is_open_ended_(first.is_open_ended) {}

void Upgrade::watch(FunctionRef<void()> run) {
  const Clock::time_point start = Clock::now();
  const auto stop = [&] {
    --runs_under_way_;
    time_spent_ += (Clock::now() - start).count();
  };
  ++runs_under_way_;
  // The upgrade is requested when a run starts, not when one ends, as there may be no further run.
  if (const Clock::duration left = patience_ - Clock::duration(time_spent_); left.count() <= 0) {
    request(std::nullopt);
  } else if (is_open_ended_) {
    request(start + left);
  }
  try {
    run();
  } catch (...) {
    stop();
    throw;
  }
  stop();
}

void Upgrade::request(std::optional<Clock::time_point> running_at) try {
  const uint64_t process = fork_depth() + 1;
  if ((running_at ? watched_in_ : requested_in_).exchange(process) == process) return;
  // LLVM must not be running while its globals are destroyed.
  [[maybe_unused]] static const int registered = std::atexit(&cancel_all);
  Background& background = Background::shared();
  background.queue.push([weak = weak_from_this(), running_at, &background, era = background.cancellations.load()] {
    if (running_at) std::this_thread::sleep_until(*running_at);
    const std::lock_guard lock(background.compiling);
    const std::shared_ptr<Upgrade> self = weak.lock();
    if (!self) return;
    if (running_at) self->watched_in_ = 0;
    try {
      if (background.cancellations != era) throw Error(ErrorCode::Cancelled, "the upgrade was cancelled");
      if (!running_at || self->runs_under_way_ > 0) self->finish(&background.cancellers);
    } catch (...) {
      const Error error = current_error();
      if (error.code() == ErrorCode::Cancelled) {
        self->requested_in_ = 0;
      } else {
        warn(text("{} stays slow, as optimising its code failed: {}", self->source_.name, error.what()));
      }
    }
  });
} catch (const std::exception& error) {
  warn(text("{} stays slow, as no thread could optimise its code: {}", source_.name, error.what()));
}

void Upgrade::finish(const std::atomic<int32_t>* cancelled) {
  if (result() != nullptr) return;
  with_compiler_stack([&] {
    const Span span("compile", text("{}, again", source_.name));
    const support::ScopedFloatMode mode(support::standard_float_mode(/*flushes_subnormals=*/false));
    const Image image = recompile_(source_, {.cancelled = cancelled});
    std::unique_ptr<Result> fresh(new Result{Code(image), image.objects});
    if (const Result* none = nullptr; !result_.compare_exchange_strong(none, fresh.get())) return;
    first_code_->redirect_to(fresh.release()->code);
    if (const auto listener = std::exchange(listener_, nullptr))
      listener([&](ArchiveWriter& archive) { write_image(image, archive); });
  });
}

void Upgrade::cancel_all() {
  Background& background = Background::shared();
  ++background.cancellations;
  ++background.cancellers;
  const std::lock_guard lock(background.compiling);
  --background.cancellers;
}

}  // namespace rabbet::cpu
