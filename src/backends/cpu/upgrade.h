#pragma once

#include <atomic>
#include <chrono>
#include <memory>

#include "backends/cpu/code.h"

// Replaces a hot program's first-tier code (tiers.h) with Full-tier code. A program is hot once its runs have taken a
// quarter of the estimated compile time; a background thread then compiles it. Later runs use the new code. A run that
// is under way stays in its current functions, but their further calls go to the new ones.

namespace rabbet::cpu {

class Upgrade : public std::enable_shared_from_this<Upgrade> {
 public:
  Upgrade(const Image& first, std::shared_ptr<const Code> code, Recompile recompile);
  ~Upgrade() { delete result_.load(); }
  Upgrade(const Upgrade&) = delete;
  Upgrade& operator=(const Upgrade&) = delete;

  struct Result {
    Code code;
    std::vector<std::string> objects;
  };
  // Null until the Full tier has been compiled.
  const Result* result() const { return result_.load(std::memory_order_acquire); }

  // Calls `run`, which runs the first tier's code, and counts its time.
  void watch(FunctionRef<void()> run);
  // Compiles the Full tier on this thread, unless that is already done.
  void finish(const std::atomic<int32_t>* cancelled = nullptr);
  // Call this before any run.
  void when_finished(runtime::Executable::Listener listener) { listener_ = std::move(listener); }

  // Gives up the upgrades that are under way in this process, and waits until they have ended. They start again when
  // their programs next run.
  static void cancel_all();

 private:
  using Clock = std::chrono::steady_clock;

  // Queues the background compilation. With `running_at`, it waits until then, and goes ahead only if a run is under
  // way.
  void request(std::optional<Clock::time_point> running_at);

  const Module source_;
  const std::shared_ptr<const Code> first_code_;
  const Recompile recompile_;
  const Clock::duration patience_;
  const bool is_open_ended_;
  runtime::Executable::Listener listener_;

  std::atomic<Clock::rep> time_spent_ = 0;
  std::atomic<int> runs_under_way_ = 0;
  // The process with a request pending, as its fork_depth + 1, or 0 for none. A forked child thus makes its own
  // request.
  std::atomic<uint64_t> requested_in_ = 0, watched_in_ = 0;
  std::atomic<const Result*> result_ = nullptr;
};

}  // namespace rabbet::cpu
