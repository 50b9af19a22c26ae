#include "client/profile.h"

#include <mutex>
#include <set>
#include <utility>

#include "base/stack.h"

namespace rabbet::client {
namespace {

using Event = Profile::Event;

// XLA's trace viewers drop all events after the first million. These limits leave room for the framework's events.
constexpr int64_t kMostDetails = 500'000;
constexpr size_t kMostEvents = 250'000;

struct Listeners {
  std::mutex mutex;
  std::set<Profile*> profiles;
};

Listeners& listeners() {
  static auto* const shared = new Listeners;
  return *shared;
}

// Records the time that `work` takes, unless it fails.
void record_timed(Event& event, FunctionRef<void()> work) {
  event.start = Profile::Clock::now();
  const auto start = std::chrono::steady_clock::now();
  work();
  event.duration = std::chrono::steady_clock::now() - start;
  Profile::record(event);
}

class RecordedCode final : public runtime::Executable {
 public:
  RecordedCode(std::shared_ptr<const runtime::Executable> code, Profile::ProgramPtr program)
      : code_(std::move(code)), program_(std::move(program)) {}

  runtime::Footprint footprint() const override { return code_->footprint(); }
  runtime::RemoteMemory* memory(int ordinal) const override { return code_->memory(ordinal); }
  bool is_short() const override { return code_->is_short(); }
  bool keeps_packs() const override { return code_->keeps_packs(); }
  std::span<const runtime::Kernel> kernels() const override { return code_->kernels(); }

  void run(const runtime::Invocation& invocation) const override {
    Event event = {Event::Kind::Run, program_, invocation.ordinal};
    event.times = runtime::empty_times(kernels());
    runtime::Invocation timed = invocation;
    timed.times = event.times;
    record_timed(event, [&] { code_->run(timed); });
  }

 private:
  const std::shared_ptr<const runtime::Executable> code_;
  const Profile::ProgramPtr program_;
};

// Recompiles with timers. If that fails, the original code runs, and the profile shows only its total time.
std::shared_ptr<runtime::Executable> code_for_profiling(const Compiled& compiled) {
  std::shared_ptr<runtime::Executable> code;
  try {
    with_compiler_stack([&] { code = compiled.code->for_profiling(compiled.optimized); });
  } catch (const std::exception& error) {
    warn(text("the profile lacks the kernels of {}: {}", compiled.optimized.name, error.what()));
  }
  return code ? code : compiled.code;
}

}  // namespace

void Profile::start() {
  const std::lock_guard lock(listeners().mutex);
  if (listeners().profiles.insert(this).second) ++count_on;
}

void Profile::stop() {
  const std::lock_guard lock(listeners().mutex);
  if (listeners().profiles.erase(this) > 0) --count_on;
}

void Profile::record(const Event& event) {
  const std::lock_guard lock(listeners().mutex);
  for (Profile* profile : listeners().profiles) profile->add(event);
}

bool Profile::is_cut_short() const { return details_ > kMostDetails || events_.size() == kMostEvents; }

void Profile::add(const Event& event) {
  if (event.kind == Event::Kind::Run) {
    Total& total = totals_[event.program];
    ++total.runs;
    total.times.resize(event.times.size());
    for (size_t i = 0; i < event.times.size(); ++i) total.times[i] += event.times[i];
  }
  if (events_.size() == kMostEvents) return;
  Event& kept = events_.emplace_back(Event{event.kind, event.program, event.device, event.start, event.duration});
  for (const runtime::KernelTime& time : event.times) details_ += 1 + std::ssize(time.samples);
  if (details_ > kMostDetails) return;
  for (const runtime::KernelTime& time : event.times) kept.times.push_back({time.calls, time.seconds});
}

ExecutablePtr profiled(const Executable& executable) {
  Compiled compiled = executable.compiled();
  const auto program = std::make_shared<Profile::Program>(Profile::Program{compiled.optimized.name});
  const std::vector<Placement::LocalDevice>& local_devices = executable.placement().local_devices;
  Event event = {Event::Kind::Compilation, program,
                 local_devices.empty() ? 0 : local_devices.front().device->ordinal()};
  ExecutablePtr twin;
  record_timed(event, [&] {
    compiled.code = std::make_shared<RecordedCode>(code_for_profiling(compiled), program);
    program->kernels.assign(compiled.code->kernels().begin(), compiled.code->kernels().end());
    program->executable = twin = std::make_shared<const Executable>(std::move(compiled), executable.placement());
  });
  return twin;
}

}  // namespace rabbet::client
