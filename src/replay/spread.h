#pragma once

#include "replay/replay.h"

namespace rabbet::replay {

// A program's arrays over its devices. A *copy* of the program is a replica if it has shardings, and otherwise a
// device. Each copy takes whole arguments and gives whole results.
class Spread {
 public:
  // `module` is the one that was compiled. Both must outlive this.
  Spread(const Module& module, const client::Executable& executable);

  int64_t copies() const { return grid_.size() / sharers_; }
  // Such as "replica 1", or nothing if there is one copy.
  std::string name_of(int64_t copy) const;

  // `arguments` has a list for each copy, or one for all.
  void place(const std::vector<Literals>& arguments);
  // On all the devices. It returns when they are done, and leaves the arguments as they are.
  void run(std::span<runtime::KernelTime> times = {}, int predicted_cores = 0);
  Literals results(int64_t copy) const;

 private:
  const Module& module_;
  const client::Executable& executable_;
  const Grid grid_;
  const int64_t sharers_;  // The devices of one copy.
  std::vector<client::Arguments> arguments_;
  std::vector<client::Outcome> outcomes_;
};

// For a program on one device.
Literals execute(const client::Executable& executable, std::span<const Literal> arguments);

}  // namespace rabbet::replay
