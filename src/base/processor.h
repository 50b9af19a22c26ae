#pragma once

#include <cstdint>
#include <string>

// What the thread pool needs of the processor and the operating system.

namespace rabbet {

// RABBET_THREADS, or else what CPU affinity and the cgroup quota allow.
int default_thread_count();

// The cores' worth of time that the cgroup `group`, mounted at `root`, and its ancestors allow, rounded up. 0 is no
// limit.
int cgroup_core_limit(const std::string& root, std::string group);

// This thread's rounding and flush-to-zero settings.
uint64_t float_mode();
void set_float_mode(uint64_t mode);
// Rounding to nearest, without traps.
uint64_t standard_float_mode(bool flushes_subnormals);

class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(uint64_t mode) : outer_(float_mode()), changes_(mode != outer_) {
    if (changes_) set_float_mode(mode);
  }
  ~ScopedFloatMode() {
    if (changes_) set_float_mode(outer_);
  }
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;

  uint64_t outer() const { return outer_; }

 private:
  uint64_t outer_;
  bool changes_;
};

// Tells the core that this thread is spinning.
void spin_hint();

}  // namespace rabbet
