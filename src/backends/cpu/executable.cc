#include "backends/cpu/executable.h"

#include <chrono>

#include "backends/cpu/borrowed_packs.h"
#include "backends/cpu/host.h"
#include "backends/cpu/race.h"
#include "backends/cpu/upgrade.h"
#include "base/stack.h"
#include "base/thread_pool.h"
#include "support/processor.h"

namespace rabbet::cpu {
namespace {

std::shared_ptr<const CustomCalls> bind_all(const Image& image) {
  CustomCalls calls;
  for (const GraphPtr& holder : image.custom_calls) calls.push_back(runtime::bind_custom_call(*holder->nodes.back()));
  return std::make_shared<const CustomCalls>(std::move(calls));
}

// The variant of an image that avoids microcode assists on subnormals (race.h). It has the same buffers and custom
// calls.
class AssistFreeCode {
 public:
  AssistFreeCode(const Image& plain, Recompile recompile) : plain_(plain), recompile_(std::move(recompile)) {}

  // The first thread to ask compiles the variant. Other threads get null meanwhile, as do all if compilation fails;
  // they then run the plain code, which gives the same results.
  const Code* get() {
    if (!is_claimed_.exchange(true)) compile();
    return ready_;
  }
  int64_t bytes() const { return ready_ != nullptr ? code_->bytes() : 0; }

 private:
  void compile() try {
    with_compiler_stack([&] {
      const support::ScopedFloatMode mode(support::standard_float_mode(/*flushes_subnormals=*/false));
      const Image image = recompile_(*plain_.source, {.avoids_assists = true});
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

class Executable final : public runtime::Executable {
 public:
  Executable(Image image, Recompile recompile, std::shared_ptr<const CustomCalls> calls = nullptr)
      : image_(std::move(image)),
        recompile_(std::move(recompile)),
        calls_(calls ? std::move(calls) : bind_all(image_)),
        code_(std::make_shared<const Code>(image_)),
        upgrade_(image_.tier == Tier::Full ? nullptr : std::make_shared<Upgrade>(image_, code_, recompile_)),
        assist_free_(image_, recompile_),
        race_(std::chrono::duration<double>(image_.time_to_compile).count()),
        float_mode_(support::standard_float_mode(image_.flushes_subnormals)) {
    for (const Literal& constant : image_.constants) constants_.emplace_back(constant.data(), nullptr);
    image_.kernel_ir = nullptr;
  }

  runtime::Footprint footprint() const override {
    runtime::Footprint footprint = {.workspace_bytes = image_.scratch_offset() + workers_ * image_.scratch_bytes,
                                    .code_bytes = code_->bytes() + assist_free_.bytes()};
    for (const Literal& constant : image_.constants) footprint.constant_bytes += constant.type().bytes();
    return footprint;
  }
  bool is_short() const override { return image_.is_short; }
  bool keeps_packs() const override { return !image_.kept_packs.empty(); }
  std::span<const runtime::Kernel> kernels() const override { return image_.kernels; }
  bool is_provisional() const override { return image_.is_provisional; }

  std::unique_ptr<runtime::Executable> for_profiling(const Module& optimized) const override {
    if (!recompile_) return nullptr;
    const support::ScopedFloatMode mode(support::standard_float_mode(/*flushes_subnormals=*/false));
    const auto floats = image_.flushes_subnormals ? runtime::FloatMode::Fast : runtime::FloatMode::Strict;
    return std::make_unique<Executable>(recompile_(optimized, {.floats = floats, .profiles = true}), nullptr, calls_);
  }

  void finish() const override {
    if (upgrade_) upgrade_->finish();
  }
  void when_finished(Listener listener) override {
    if (upgrade_) upgrade_->when_finished(std::move(listener));
  }

  void save(ArchiveWriter& archive) const override {
    if (upgraded() == nullptr) return write_image(image_, archive);
    Image image = image_;
    image.tier = Tier::Full;
    image.objects = upgraded()->objects;
    write_image(image, archive);
  }

  void run(const runtime::Invocation& invocation) const override {
    const Upgrade::Result* const full = upgraded();
    if (upgrade_ && full == nullptr)
      return upgrade_->watch([&] { with_stack(code_->stack_bytes(), [&] { enter(*code_, invocation); }); });
    const Code* other = race_.choose() == Variant::AssistFree ? assist_free_.get() : nullptr;
    const Code& code = other != nullptr ? *other : full != nullptr ? full->code : *code_;
    with_stack(code.stack_bytes(), [&] {
      if (image_.may_avoid_assists) {
        enter_race(code, other != nullptr ? Variant::AssistFree : Variant::Plain, invocation);
      } else {
        enter(code, invocation);
      }
    });
  }

 private:
  const Upgrade::Result* upgraded() const { return upgrade_ ? upgrade_->result() : nullptr; }

  void enter_race(const Code& code, Variant variant, const runtime::Invocation& invocation) const {
    using Clock = std::chrono::steady_clock;
    // Reading the clock would noticeably slow a short program, so it is timed only once the race is on.
    const bool is_timed = race_.is_on() || !image_.is_short;
    support::take_subnormal_flags();  // Discard the flags that the caller's own code set.
    const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
    const bool met_subnormals = enter(code, invocation);
    const std::chrono::duration<double> taken = is_timed ? Clock::now() - start : Clock::duration();
    race_.record(variant, taken.count(), met_subnormals);
  }

  // Runs `code`, and returns whether it met subnormals. That is tracked only if the image may avoid assists.
  bool enter(const Code& code, const runtime::Invocation& invocation) const {
    const std::vector<Literal>& constants = image_.constants;
    std::vector<void*> with_constants;
    if (!constants.empty()) with_constants.assign(invocation.buffers.begin(), invocation.buffers.end());
    for (const Literal& constant : constants) with_constants.push_back(const_cast<std::byte*>(constant.data()));

    static const std::atomic<int32_t> never = 0;
    const std::atomic<int32_t>& cancelled = invocation.cancelled != nullptr ? *invocation.cancelled : never;
    const support::ScopedFloatMode mode(float_mode_);
    const support::ThreadRange thread_range = {invocation.thread_range.first,
                                               std::min(invocation.thread_range.size, workers_)};
    std::atomic<int64_t> site = kernel::kNoSite;
    Host host = {&site,
                 *calls_,
                 invocation.user_data,
                 cancelled,
                 mode.outer(),
                 thread_range,
                 Stopwatch(image_.kernels, invocation.times, site, invocation.predicted_cores),
                 image_.may_avoid_assists};
    std::vector<char*> scratch(image_.scratch_bytes > 0 ? thread_range.size : 0);
    for (int64_t i = 0; i < std::ssize(scratch); ++i)
      scratch[i] = static_cast<char*>(invocation.workspace) + image_.scratch_offset() + i * image_.scratch_bytes;
    BorrowedPacks packs(image_.kept_packs, invocation, constants_);
    support::Context context = host.context();
    context.scratch = scratch.data();
    context.kept_packs = packs.slots();
    const int32_t status =
        code.run(constants.empty() ? invocation.buffers.data() : with_constants.data(), invocation.workspace, &context);
    if (host.failure) std::rethrow_exception(host.failure);
    if (status != support::kOk) throw Error(ErrorCode::Cancelled, "the run was cancelled");
    host.note_subnormals();
    return host.met_subnormals;
  }

  Image image_;
  Recompile recompile_;
  std::deque<runtime::Storage> constants_;  // The image's constants, as the PackCache identifies them.
  std::shared_ptr<const CustomCalls> calls_;
  std::shared_ptr<const Code> code_;
  std::shared_ptr<Upgrade> upgrade_;  // Null if `code_` is already of the Full tier.
  mutable AssistFreeCode assist_free_;
  mutable Race race_;
  uint64_t float_mode_;
  // Chosen at load time, so that saved code runs on a machine with any number of cores.
  int workers_ = ThreadPool::shared().threads();
};

}  // namespace

std::unique_ptr<runtime::Executable> load_image(Image image, Recompile recompile) {
  // Kernel IR is not saved, as regenerating it takes about as long as reading it would.
  if (image.tier == Tier::Bytecode && !image.kernel_ir)
    image = recompile(image.source.value(), {.tiering = runtime::Tiering::Bytecode});
  return std::make_unique<Executable>(std::move(image), std::move(recompile));
}

}  // namespace rabbet::cpu
