#pragma once

#include <cstdint>

#include "support/context.h"

namespace rabbet::support {

// Parallel loops that may run at the same time. Generated code has one on its stack, and starts it with a count of 0.
struct Fork {
  static constexpr int kMostBranches = 8;

  struct Branch {
    Task task;
    void* closure;
    int64_t tiles;
    int64_t kernel;  // For a profile.
  };

  // Calls `parallel_for(task, closure, tiles)` once for the tiles of all branches. If every branch has plenty of tiles,
  // each gets a call of its own instead, so that a tile stays on the thread that had its neighbours in the previous
  // loop.
  template <typename ParallelFor>
  void run(int64_t threads, const ParallelFor& parallel_for) {
    int64_t total = 0;
    bool all_have_plenty = true;
    for (int64_t i = 0; i < count; ++i) {
      total += branches[i].tiles;
      all_have_plenty &= branches[i].tiles >= 2 * threads;
    }
    if (!all_have_plenty) return parallel_for(&run_end_to_end, this, total);
    for (int64_t i = 0; i < count; ++i) parallel_for(branches[i].task, branches[i].closure, branches[i].tiles);
  }

  static void run_end_to_end(void* fork, int64_t worker, int64_t begin, int64_t end) {
    for (const Branch* branch = static_cast<Fork*>(fork)->branches; end > 0; ++branch) {
      if (begin < branch->tiles)
        branch->task(branch->closure, worker, begin > 0 ? begin : 0, end < branch->tiles ? end : branch->tiles);
      begin -= branch->tiles;
      end -= branch->tiles;
    }
  }

  int64_t count;
  Branch branches[kMostBranches];
};

}  // namespace rabbet::support

extern "C" {
// Adds a branch. Its closure must last until the join.
void rabbet_fork(rabbet::support::Fork* fork, rabbet::support::Task task, void* closure, int64_t tiles, int64_t kernel);
void rabbet_join(rabbet::support::Context* context, rabbet::support::Fork* fork);
}
