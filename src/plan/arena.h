#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "plan/plan.h"

namespace rabbet::plan {

// Allocates a program's buffers, as its steps are visited in the order that they run. A temporary is live from open()
// to close(), and takes the smallest gap in the workspace that fits it.
class Arena {
 public:
  explicit Arena(ProgramPlan& program) : program_(program) {}

  // The next of the entry point's buffers.
  BufferId argument(int64_t bytes);
  BufferId constant(const Literal& literal);
  // A buffer in the workspace. It takes no room until it is opened.
  BufferId temporary(int64_t bytes);
  // The current trip's element of a buffer that a ForAll maps or stacks.
  BufferId element(BufferId stack, int64_t bytes);
  int64_t bytes_of(BufferId buffer) const { return program_.buffers[buffer].bytes; }

  void open(BufferId buffer);
  void close(BufferId buffer);

  // Runs `plan` with an empty workspace, for a trip of a ForAll, and returns the size that this workspace reached.
  int64_t with_own_workspace(FunctionRef<void()> plan);

 private:
  struct Gap {
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  ProgramPlan& program_;
  int arguments_ = 0;
  int depth_ = 0;
  std::unordered_map<const std::byte*, BufferId> constants_;
  std::vector<Gap> gaps_;  // The free list, sorted by offset.
};

}  // namespace rabbet::plan
