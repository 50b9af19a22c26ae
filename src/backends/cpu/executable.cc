#include "backends/cpu/executable.h"

#include <exception>

#include "backends/cpu/profile.h"
#include "base/processor.h"
#include "base/thread_pool.h"
#include "codegen/codegen.h"
#include "support/context.h"

namespace rabbet::cpu {
namespace {

// About what waking another thread and waiting for it takes.
constexpr double kShortCycles = 100'000;

using CustomCalls = std::vector<std::unique_ptr<runtime::CustomCall>>;

// What one run's generated code calls back into.
struct Host {
  const CustomCalls& calls;
  const runtime::UserData* user_data;
  uint64_t callers_float_mode;
  Stopwatch stopwatch;
  std::exception_ptr failure;
};

void parallel_for(support::Context* /*context*/, support::Task task, void* closure, int64_t count) {
  ThreadPool::shared().parallel_for(count, [&](int64_t begin, int64_t end) { task(closure, begin, end); });
}

int32_t custom_call(support::Context* context, int64_t site, void* const* buffers) {
  Host& host = *static_cast<Host*>(context->host);
  const ScopedFloatMode mode(host.callers_float_mode);
  try {
    host.calls[site]->run(buffers, host.user_data);
    return support::kOk;
  } catch (...) {
    if (!host.failure) host.failure = std::current_exception();
    return support::kCustomCallFailed;
  }
}

void mark(support::Context* context, int64_t kernel) { static_cast<Host*>(context->host)->stopwatch.mark(kernel); }

// Only this host profiles, so the support library does without it.
void* find_symbol(const char* name) {
  return name == std::string_view(kernel::kMarkName) ? reinterpret_cast<void*>(mark) : support::find_symbol(name);
}

CustomCalls bind_all(const std::vector<const Node*>& nodes) {
  CustomCalls calls;
  for (const Node* node : nodes) calls.push_back(runtime::bind_custom_call(*node));
  return calls;
}

class Executable final : public runtime::Executable {
 public:
  Executable(const std::vector<std::string>& objects, const plan::ProgramPlan& plan, const kernel::Lowered& lowered,
             std::vector<runtime::Kernel> kernels, runtime::FloatMode floats)
      : calls_(bind_all(lowered.custom_calls)),
        code_(objects, &find_symbol),
        entry_(reinterpret_cast<support::Entry>(code_.address_of(kernel::kEntryName))),
        constants_(plan.constants),
        kernels_(std::move(kernels)),
        footprint_{.workspace_bytes = lowered.workspace_bytes, .code_bytes = code_.bytes()},
        float_mode_(standard_float_mode(floats == runtime::FloatMode::Fast)),
        is_short_(plan.entry.cycles < kShortCycles) {
    for (const Literal& constant : constants_) footprint_.constant_bytes += constant.type().bytes();
  }

  runtime::Footprint footprint() const override { return footprint_; }
  bool is_short() const override { return is_short_; }
  std::span<const runtime::Kernel> kernels() const override { return kernels_; }

  void run(const runtime::Invocation& invocation) const override {
    std::vector<void*> with_constants;
    if (!constants_.empty()) with_constants.assign(invocation.buffers.begin(), invocation.buffers.end());
    for (const Literal& constant : constants_) with_constants.push_back(const_cast<std::byte*>(constant.data()));

    static const std::atomic<int32_t> never = 0;
    const ScopedFloatMode mode(float_mode_);
    Host host = {calls_, invocation.user_data, mode.outer(), Stopwatch(invocation.times)};
    support::Context context = {reinterpret_cast<const int32_t*>(invocation.cancelled ? invocation.cancelled : &never),
                                parallel_for, custom_call, &host};
    const int32_t status =
        entry_(constants_.empty() ? invocation.buffers.data() : with_constants.data(), invocation.workspace, &context);
    if (host.failure) std::rethrow_exception(host.failure);
    if (status != support::kOk) throw Error(ErrorCode::Cancelled, "the run was cancelled");
  }

 private:
  CustomCalls calls_;
  codegen::LoadedCode code_;
  support::Entry entry_;
  std::vector<Literal> constants_;
  std::vector<runtime::Kernel> kernels_;
  runtime::Footprint footprint_;
  uint64_t float_mode_;
  bool is_short_;
};

}  // namespace

std::unique_ptr<runtime::Executable> load(const std::vector<std::string>& objects, const plan::ProgramPlan& plan,
                                          const kernel::Lowered& lowered, std::vector<runtime::Kernel> kernels,
                                          runtime::FloatMode floats) {
  return std::make_unique<Executable>(objects, plan, lowered, std::move(kernels), floats);
}

}  // namespace rabbet::cpu
