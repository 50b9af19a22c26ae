#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <vector>

#include "runtime/work_queue.h"

namespace rabbet::runtime {

// A device's queue. Tasks run one at a time and in order, until the caller is interrupted. What was queued then may
// never end, but may still be wanted, so it is neither waited for nor cancelled. Later tasks pass it instead:
//
//   a = endless(x)    keeps its thread, and goes on
//   b = f(a)          reads what `endless` writes, so it waits for that on a thread of its own
//   c = g(x)          runs now
//   Ctrl-C
//   d = h(c)          runs after `g`, and from here on tasks take turns again
//
// Tasks still start in order, so devices that meet in collectives cannot wait for each other in a circle.
class Backlog {
 public:
  struct Task {
    std::function<void()> work;  // It must not throw.
    int64_t run_id = 0;
    int64_t bytes = 0;            // What was allocated for the task when it was queued.
    int64_t workspace_bytes = 0;  // What the task allocates while it runs.
    // Identities of arrays, or of anything else. Two tasks keep their order if either writes what the other uses.
    std::vector<const void*> reads, writes;
    bool may_be_passed = false;  // Later tasks may overtake it from its start, as it may wait for one of them.
  };

  // A caller that is far ahead of the device waits here, so that queued work holds a bounded amount of memory.
  void submit(Task task);
  // Lets later tasks overtake those of the runs up to `run_id`. Each call stops waiting for one more running task.
  void let_pass(int64_t run_id);
  // Whether each task that is queued now will be over before the next starts.
  bool keeps_order() const { return interrupted_ == 0; }
  bool is_empty();
  void wait_until_empty();

 private:
  struct Lane {
    bool is_taken = false;
    WorkQueue thread{1};
  };
  struct Entry : Task {
    int64_t number = 0;
    bool is_interrupted = false;
    std::vector<int64_t> follows;  // The numbers of the started tasks that it must not pass.
  };
  using Entries = std::list<Entry>;

  static bool must_follow(const Entry& later, const Entry& earlier);
  void start_tasks();
  void start_next();
  void perform(Entries::iterator entry, Lane& lane);
  void stop_counting(const Entry& entry);

  std::mutex mutex_;
  std::condition_variable changed_;
  Entries waiting_, started_;
  int64_t submitted_ = 0;
  int64_t tasks_ = 0, bytes_ = 0;  // These leave out interrupted tasks, which must not keep new work out.
  std::atomic<int64_t> interrupted_ = 0;
  // The threads. Only the first is needed until a task is overtaken. They are declared last, as they use the other
  // members.
  std::deque<Lane> lanes_;
};

}  // namespace rabbet::runtime
