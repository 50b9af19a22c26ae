#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "support/context.h"
#include "support/waiter.h"

// The work-stealing thread pool of runs, compiles and exported libraries. It allocates nothing, and a static one is all
// zeros, so it needs no constructor and takes no room in a file.
//
// A job is a range of tiles. It is cut into units, and those into one share for each thread, which is the same on every
// call: so a loop's tiles stay in the caches, and on the memory node, of the thread that first touched them. A thread
// takes its own units from the front, and then steals the others' from the back. With three threads, of which the last
// is slow:
//
//   share         0                 1                 2
//   units         0  1  2  3        4  5  6  7        8  9 10 11
//   run by        0  0  0  0        1  1  1  1        2  2  1  0
//
// The end of a job is counted in a tree of two levels, so that many threads do not queue for one cache line. Each group
// of eight shares counts its units, and the job counts its groups.
//
// Any thread may post a job at any time, also from within another job's task. While it waits for its job, it helps with
// those that are nested in that one, and with no others: an unrelated task might take long, or need a lock that the
// waiting thread holds.

namespace rabbet::support {

class Pool {
 public:
  static constexpr int kUnitsPerShare = 16;
  static constexpr int kSharesPerGroup = 8;
  static constexpr int kWokenPerThread = 4;

  // The stack and the scratch memory that each worker is given.
  struct WorkerMemory {
    int64_t stack_bytes = 0, scratch_bytes = 0;
  };

  // Starts or stops workers until there are `threads`, counting a caller, and returns how many there then are. Jobs may
  // be running meanwhile.
  int resize(int threads, const WorkerMemory& worker_memory);
  // Stops the workers and frees the pool's system resources. Call it before destruction, with no job running.
  void close();
  int threads() const { return 1 + workers_.load(std::memory_order_acquire); }

  // Calls `task` on disjoint, non-empty ranges that cover [0, count), in the caller's float mode, and returns when all
  // calls have. Workers are numbered from the caller's 0, and stay below both `most_threads` and the thread range's
  // size. A nested job has the threads of the thread range around it.
  void run(ThreadRange thread_range, int64_t most_threads, Task task, void* closure, int64_t count);

  // For a task that runs on a helper thread: whether its job is nested in another, and this thread's
  // WorkerMemory::scratch_bytes of memory.
  bool is_nested() const;
  char* own_scratch() const;

 private:
  static constexpr int kMostJobs = 32;    // Any further job runs on its caller alone.
  static constexpr int kCacheLine = 128;  // Neighbouring lines are fetched in pairs.

  struct ThreadState;
  struct Job;
  class Search;

  // Holds one job at a time. A thread may look at the atomic fields whenever it likes, but at the others only once it
  // has taken a unit, which keeps the job from ending.
  struct Slot {
    alignas(kCacheLine) std::atomic<uint64_t> number = 0;  // The number of its job, or 0 between jobs.
    std::atomic<uint64_t> layout = 0;
    std::atomic<uint32_t> ancestors = 0;  // A bit for the slot of each job that this one is nested in.
    Task task = nullptr;
    void* closure = nullptr;
    int64_t count = 0;
    uint64_t float_mode = 0;
    uint64_t last_number = 0;
    alignas(kCacheLine) std::atomic<int> unfinished = 0;  // Its groups, or its units if it has only one group.
    alignas(kCacheLine) Waiter caller;
  };

  struct Member {
    // For each slot, which units of this member's share have been taken.
    alignas(kCacheLine) std::atomic<uint64_t> taken[kMostJobs] = {};
    // For each slot, the unfinished units of the group that starts with this member's share.
    alignas(kCacheLine) std::atomic<int> unfinished[kMostJobs] = {};
    alignas(kCacheLine) Waiter waiter;
    Pool* pool = nullptr;
    pthread_t thread{};
  };

  void start_workers(int threads);
  void dismiss();
  void serve(int id);

  void lead(ThreadState& self, int64_t most_threads, Task task, void* closure, int64_t count);
  void announce(const Job& job, bool is_alone);
  void take_part(ThreadState& self, const Job& job);
  int drain(const Job& job, int worker, int share);
  void start_count(const Job& job);
  void count_done(const Job& job, int share, int units);

  // The low half of each word has a bit for each slot that is in use. The high half of `occupancy_` counts the helpers
  // that their jobs want. Idle threads watch only `board_`, whose high half counts the jobs that have been posted.
  alignas(kCacheLine) std::atomic<uint64_t> occupancy_ = 0;
  alignas(kCacheLine) std::atomic<uint64_t> board_ = 0;

  alignas(kCacheLine) std::atomic<int> workers_ = 0;
  std::atomic<bool> is_stopping_ = false;
  // The key to each thread's ThreadState. A thread_local would make an exported library depend on the dynamic linker.
  pthread_key_t thread_states_{};
  bool has_key_ = false;
  WorkerMemory worker_memory_;
  pthread_mutex_t resizing_ = PTHREAD_MUTEX_INITIALIZER;

  Slot slots_[kMostJobs];
  Member members_[kMostThreads];
};

}  // namespace rabbet::support
