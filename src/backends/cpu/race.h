#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <limits>

// Where subnormals are slow, a program can be compiled in two variants that give the same bits: the plain one, and one
// that avoids microcode assists but is slower on normal numbers. This chooses between them, run by run.
//
// The processor's sticky flags tell that a run met subnormals, but not how many, so from then on the clock decides:
//
//   run            1      2      3            4      ...    1281   1282
//   variant        plain  plain  assist-free  same          plain  assist-free
//   milliseconds   20     20     1            1             20     1
//
// The second variant is first asked for once the runs that met subnormals have taken as long as compiling it will.
// After that the faster one runs, and the other gets a rare trial, since the data may change. A plain run that meets no
// subnormals suspends the race.

namespace rabbet::cpu {

enum class Variant : uint8_t { Plain, AssistFree };

// Several threads may use a Race at once. They may overwrite each other's records, which only delays a choice.
class Race {
 public:
  explicit Race(double seconds_to_compile) : seconds_to_compile_(seconds_to_compile) {}

  // Whether the latest plain run met subnormals.
  bool is_on() const { return is_on_; }
  Variant choose() const;
  // `seconds` is 0 for a run that was not timed.
  void record(Variant variant, double seconds, bool met_subnormals);

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  struct Times {
    // The better of the last two runs, so that one run that the system delayed does not cost a variant the lead.
    double best() const { return std::min<double>(latest, previous); }

    std::atomic<double> latest = kNever, previous = kNever;
  };

  Variant leader() const { return assist_free_.best() < plain_.best() ? Variant::AssistFree : Variant::Plain; }

  double seconds_to_compile_;
  std::atomic<bool> is_on_ = false;
  Times plain_, assist_free_;
  std::atomic<double> seconds_in_lead_ = 0;  // Since the other variant last ran.
};

}  // namespace rabbet::cpu
