#pragma once

#include <atomic>
#include <chrono>
#include <memory>

#include "backends/cpu/code.h"

// Replaces the code of a program's first tier (tiers.h) with that of the Full tier, once it has proved hot. That is
// when its runs have taken a quarter as long as compiling will, which a thread in the background then does. Later runs
// use the new code. One that is under way calls the new functions from the old ones that it is in.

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
  // Null until there is one.
  const Result* result() const { return result_.load(std::memory_order_acquire); }

  // Calls `run`, which runs the first tier's code, and counts its time.
  void watch(FunctionRef<void()> run);
  // Compiles on this thread, unless there is a result.
  void finish(const std::atomic<int32_t>* cancelled = nullptr);
  // It must be called before any run.
  void when_finished(runtime::Executable::Listener listener) { listener_ = std::move(listener); }

  // Gives up the upgrades that are under way in this process, and waits until they have ended. They start again when
  // their programs next run.
  static void cancel_all();

 private:
  using Clock = std::chrono::steady_clock;

  // If `running_at` is given, it waits until then, and goes ahead only if some run is under way.
  void request(std::optional<Clock::time_point> running_at);

  const Module source_;
  const std::shared_ptr<const Code> first_code_;
  const Recompile recompile_;
  const Clock::duration patience_;
  const bool is_open_ended_;
  runtime::Executable::Listener listener_;

  std::atomic<Clock::rep> time_spent_ = 0;
  std::atomic<int> runs_under_way_ = 0;
  // In which process it is waiting for the background thread, as 1 more than its fork_depth. A forked child asks again.
  std::atomic<uint64_t> requested_in_ = 0, watched_in_ = 0;
  std::atomic<const Result*> result_ = nullptr;
};

}  // namespace rabbet::cpu
