#include "runtime/active_run.h"

#include <chrono>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/per_process.h"

// The process's active runs, and the thread that watches them (see ActiveRun::set_watchdog).
namespace rabbet::runtime {
namespace {

constexpr std::chrono::milliseconds kWatchdogPeriod(50);
constexpr int kLingeringRounds = 5;

std::atomic<void (*)()> the_watchdog = nullptr;

struct Registry {
  // It is never destroyed, as runs may outlast main().
  static Registry& shared() {
    static auto* const registry = new PerProcess<Registry>;
    return registry->get();
  }

  bool wake() {
    rounds_left = kLingeringRounds;
    if (is_watched) return true;
    const std::lock_guard lock(mutex);
    if (is_watched || the_watchdog == nullptr) return is_watched;
    try {
      std::thread([this] { watch(); }).detach();
      is_watched = true;
    } catch (const std::system_error&) {
      // No thread could start. The run goes on without a watchdog, and the next run tries again.
    }
    return is_watched;
  }

  void watch() {
    do {
      std::this_thread::sleep_for(kWatchdogPeriod);
      const std::lock_guard lock(watchdog_mutex);
      if (const auto function = the_watchdog.load()) function();
    } while (goes_on());
  }

  // Whether the watchdog should go on. `is_watched` is cleared before `rounds_left` is read, so a concurrent wake()
  // is either seen here or starts a new thread.
  bool goes_on() {
    const std::lock_guard lock(mutex);
    if (!runs.empty()) rounds_left = kLingeringRounds;
    is_watched = false;
    return is_watched = --rounds_left > 0;
  }

  std::mutex mutex, watchdog_mutex;
  std::vector<ActiveRun*> runs;
  std::atomic<bool> is_watched = false;
  std::atomic<int> rounds_left = 0;
};

}  // namespace

ActiveRun::ActiveRun(Description description, Claims claims) : description(description), claims(std::move(claims)) {
  Registry& registry = Registry::shared();
  registry.wake();
  const std::lock_guard lock(registry.mutex);
  registry.runs.push_back(this);
}

ActiveRun::~ActiveRun() {
  Registry& registry = Registry::shared();
  const std::lock_guard lock(registry.mutex);
  std::erase(registry.runs, this);
}

void ActiveRun::cancel() {
  cancelled = 1;
  claims.on_arguments.clear();
}

void ActiveRun::for_each(FunctionRef<void(ActiveRun&)> visit) {
  Registry& registry = Registry::shared();
  const std::lock_guard lock(registry.mutex);
  for (auto active = registry.runs.rbegin(); active != registry.runs.rend(); ++active) visit(**active);
}

bool ActiveRun::wake_watchdog() { return Registry::shared().wake(); }

void ActiveRun::set_watchdog(void (*watchdog)()) {
  const std::lock_guard lock(Registry::shared().watchdog_mutex);
  the_watchdog = watchdog;
}

}  // namespace rabbet::runtime
