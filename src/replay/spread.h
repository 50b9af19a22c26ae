#pragma once

#include "replay/replay.h"

namespace rabbet::replay {

// Shards whole arguments over a program's devices, runs it, and reassembles whole results. A *copy* of the program is a
// group of devices that takes whole arguments and gives whole results: a replica if the program has shardings, and
// otherwise a single device.
class Spread {
 public:
  // `module` is the one that was compiled. Both must outlive this.
  Spread(const Module& module, const client::Executable& executable);

  int64_t copies() const { return grid_.size() / sharers_; }
  // Such as "replica 1", or nothing if there is one copy.
  std::string name_of(int64_t copy) const;

  // `arguments` has a list for each copy, or one for all.
  void place(const std::vector<Literals>& arguments);
  // Runs on all the devices and waits for them. The arguments are left unchanged, so it can be called again.
  void run(std::span<runtime::KernelTime> times = {}, int predicted_cores = 0);
  Literals results(int64_t copy) const;

 private:
  const Module& module_;
  const client::Executable& executable_;
  const Grid grid_;
  const int64_t sharers_;  // The number of devices in one copy.
  std::vector<client::Arguments> arguments_;
  std::vector<client::Outcome> outcomes_;
};

// Runs a single-device program once, and returns its results.
Literals execute(const client::Executable& executable, std::span<const Literal> arguments);

}  // namespace rabbet::replay
