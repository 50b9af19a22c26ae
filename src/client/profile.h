#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "client/executable.h"

// Records the runs of programs that were compiled with no thought of profiling. While a profile is on, whoever runs
// programs calls their `profiled` twins instead. So the originals have no code for it, and pay nothing.

namespace rabbet::client {

class Profile {
 public:
  using Clock = std::chrono::system_clock;

  // It outlives its executable, which may go before the profile is read.
  struct Program {
    std::string name;
    std::vector<runtime::Kernel> kernels;  // None if its back end cannot time them.
    std::weak_ptr<const Executable> executable;
  };
  using ProgramPtr = std::shared_ptr<const Program>;

  struct Event {
    enum class Kind : uint8_t { Run, Compilation };  // The latter is of the twin.
    Kind kind;
    ProgramPtr program;
    int device;  // Its ordinal.
    Clock::time_point start;
    std::chrono::nanoseconds duration;
    std::vector<runtime::KernelTime> times;  // Without samples. Empty once the profile has grown large.
  };

  // Of all the runs of one program.
  struct Total {
    int64_t runs = 0;
    std::vector<runtime::KernelTime> times;
  };

  Profile() = default;
  ~Profile() { stop(); }
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  // Several may be on at once. Each gets the runs that end meanwhile.
  void start();
  void stop();
  static bool is_any_on() { return count_on.load(std::memory_order_relaxed) > 0; }
  // Tells those that are on.
  static void record(const Event& event);

  // These are for after stop().
  const std::vector<Event>& events() const { return events_; }
  const std::map<ProgramPtr, Total>& totals() const { return totals_; }
  // Whether it grew so large that later events lack their kernels, or are left out. The totals have all.
  bool is_cut_short() const;

 private:
  void add(const Event& event);

  static inline std::atomic<int> count_on = 0;

  std::vector<Event> events_;
  std::map<ProgramPtr, Total> totals_;
  int64_t details_ = 0;  // The kernels and lines of `events_`.
};

// Compiles a twin of `executable`, which gives the same results and records each of its runs.
ExecutablePtr profiled(const Executable& executable);

}  // namespace rabbet::client
