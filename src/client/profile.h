#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "client/executable.h"

// Profiles programs that were compiled without instrumentation. While a profile is on, callers run an instrumented twin
// of each program, made by `profiled`, so the originals have no overhead.

namespace rabbet::client {

class Profile {
 public:
  using Clock = std::chrono::system_clock;

  // A program's description. It outlives the executable, which may be destroyed before the profile is read.
  struct Program {
    std::string name;
    std::vector<runtime::Kernel> kernels;  // None if its back end cannot time them.
    std::weak_ptr<const Executable> executable;
  };
  using ProgramPtr = std::shared_ptr<const Program>;

  struct Event {
    enum class Kind : uint8_t { Run, Compilation };  // Compilation is that of the instrumented twin.
    Kind kind;
    ProgramPtr program;
    int device;  // The device's ordinal.
    Clock::time_point start;
    std::chrono::nanoseconds duration;
    std::vector<runtime::KernelTime> times;  // Without samples. Empty once the profile has grown large.
  };

  // The sums over all the runs of one program.
  struct Total {
    int64_t runs = 0;
    std::vector<runtime::KernelTime> times;
  };

  Profile() = default;
  ~Profile() { stop(); }
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  // Several profiles may be on at once. Each records the runs that end while it is on.
  void start();
  void stop();
  static bool is_any_on() { return count_on.load(std::memory_order_relaxed) > 0; }
  // Adds `event` to every profile that is on.
  static void record(const Event& event);

  // Call these only after stop().
  const std::vector<Event>& events() const { return events_; }
  const std::map<ProgramPtr, Total>& totals() const { return totals_; }
  // Whether the profile grew so large that later events lack their kernels or were dropped. The totals are complete.
  bool is_cut_short() const;

 private:
  void add(const Event& event);

  static inline std::atomic<int> count_on = 0;

  std::vector<Event> events_;
  std::map<ProgramPtr, Total> totals_;
  int64_t details_ = 0;  // The number of kernel and source-line entries in the events so far.
};

// Compiles a twin of `executable`, which gives the same results and records each of its runs.
ExecutablePtr profiled(const Executable& executable);

}  // namespace rabbet::client
