#include "support/pool.h"

#include <csignal>

namespace rabbet::support {
namespace {

// A thread claims a quarter of what is left of a share at a time, so a slow thread can hold up no more than that.
constexpr int kHelpingsPerShare = 4;
constexpr uint64_t kHighHalf = uint64_t{1} << 32;

constexpr int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// How a job is laid out over the threads. Worker w is the thread w places after `origin`, round the thread range.
struct Layout {
  int thread_of(int worker) const { return first + (origin - first + worker) % size; }
  int worker_of(int thread) const { return (thread - origin + size) % size; }
  int first_unit(int share) const { return static_cast<int>(least(share, shares) * units / shares); }

  uint64_t first : 10, size : 10;  // The thread range's first thread and its size.
  uint64_t origin : 10;            // The caller's thread.
  uint64_t shares : 10;
  uint64_t reach : 10;  // How many workers may take part. Those with no share only steal.
  uint64_t units : 14;
};
static_assert(kMostThreads < 1 << 10 && kMostThreads * Pool::kUnitsPerShare < 1 << 14);

// How many units have been taken from each end of a share. If `job` is an earlier job, none have. So nothing has to be
// reset, and a late thread cannot mistake one job for another.
struct Taken {
  uint64_t job : 48, front : 8, back : 8;
};

}  // namespace

// What a thread knows of itself while it works for the pool.
struct Pool::ThreadState {
  int thread = 0;
  ThreadRange thread_range;  // The thread range of its current job.
  uint32_t jobs = 0;         // A bit for the slot of that job, and of those that it is nested in.
  char* scratch = nullptr;
};

// A consistent copy of a slot's atomic fields.
struct Pool::Job {
  int slot = 0;
  uint64_t number = 0;
  Layout layout{};
  uint32_t ancestors = 0;
};

// Goes through the jobs that a thread may help with, as they are posted.
class Pool::Search {
 public:
  // `within` has a bit for the slot of the job that the thread waits for, and is 0 if the thread is idle.
  Search(const Pool& pool, int thread, uint32_t within) : pool_(pool), thread_(thread), within_(within) {}

  bool next(Job& job) {
    for (;;) {
      while (unseen_ != 0) {
        const int slot = __builtin_ctz(unseen_);
        unseen_ &= unseen_ - 1;
        if (read(slot, job) && admits(job)) return true;
      }
      const uint64_t board = pool_.board_;
      if (board == board_) return false;
      board_ = board;
      unseen_ = static_cast<uint32_t>(board) & ~within_;
    }
  }

 private:
  // This is a sequence lock's reader.
  bool read(int index, Job& job) const {
    const Slot& slot = pool_.slots_[index];
    const uint64_t number = slot.number;
    job = {index, number, __builtin_bit_cast(Layout, slot.layout.load()), slot.ancestors};
    return number != 0 && slot.number == number;
  }

  bool admits(const Job& job) const {
    const Layout& layout = job.layout;
    const bool is_wanted =
        within_ != 0 ? (job.ancestors & within_) != 0 : layout.first < thread_ && thread_ < layout.first + layout.size;
    return is_wanted && layout.worker_of(thread_) < layout.reach;
  }

  const Pool& pool_;
  const int thread_;
  const uint32_t within_;
  uint64_t board_ = 0;
  uint32_t unseen_ = 0;
};

int Pool::resize(int threads, const WorkerMemory& worker_memory) {
  pthread_mutex_lock(&resizing_);
  dismiss();
  worker_memory_ = worker_memory;
  // The thread-specific key outlives the workers, as a caller may be in the middle of a job.
  if (threads > 1 && !has_key_) has_key_ = pthread_key_create(&thread_states_, nullptr) == 0;
  if (has_key_) start_workers(static_cast<int>(least(threads, kMostThreads)));
  threads = 1 + workers_;
  pthread_mutex_unlock(&resizing_);
  return threads;
}

void Pool::close() {
  dismiss();
  if (has_key_) pthread_key_delete(thread_states_);
  has_key_ = false;
}

void Pool::start_workers(int threads) {
  // A thread's stack also holds its thread-local variables, and those of every other library.
  constexpr int64_t kSpareStackBytes = 1 << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, worker_memory_.stack_bytes + worker_memory_.scratch_bytes + kSpareStackBytes);
  // Workers inherit this mask, which leaves signals to the host program's threads.
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  constexpr int kFaults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF};
  for (const int fault : kFaults) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);

  const auto start = [](void* argument) -> void* {
    auto* member = static_cast<Member*>(argument);
    member->pool->serve(static_cast<int>(member - member->pool->members_));
    return nullptr;
  };
  int hired = 1;
  for (; hired < threads; ++hired) {
    members_[hired].pool = this;
    if (pthread_create(&members_[hired].thread, &attributes, start, &members_[hired]) != 0) break;
  }
  workers_ = hired - 1;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
}

// Stops the workers. A job that is running loses its helpers, and its caller steals their shares.
void Pool::dismiss() {
  const int threads = 1 + workers_.exchange(0);
  is_stopping_ = true;
  for (int i = 1; i < threads; ++i) members_[i].waiter.wake();
  for (int i = 1; i < threads; ++i) pthread_join(members_[i].thread, nullptr);
  is_stopping_ = false;
}

void Pool::serve(int id) {
  void* const scratch = __builtin_alloca_with_align(worker_memory_.scratch_bytes + 1, 8 * kScratchAlignment);
  ThreadState self = {id, {}, 0, static_cast<char*>(scratch)};
  if (pthread_setspecific(thread_states_, &self) != 0) return;
  Search search(*this, id, 0);
  const auto is_busy = [&] { return occupancy_.load(std::memory_order_relaxed) != 0; };
  for (Job job;;) {
    members_[id].waiter.wait_until([&] { return is_stopping_ || search.next(job); }, is_busy);
    if (is_stopping_) return;
    take_part(self, job);
  }
}

bool Pool::is_nested() const {
  return __builtin_popcount(static_cast<const ThreadState*>(pthread_getspecific(thread_states_))->jobs) > 1;
}

char* Pool::own_scratch() const {
  return static_cast<const ThreadState*>(pthread_getspecific(thread_states_))->scratch;
}

void Pool::run(ThreadRange thread_range, int64_t most_threads, Task task, void* closure, int64_t count) {
  if (count <= 0) return;
  thread_range.size = static_cast<int>(least(thread_range.size, threads() - thread_range.first));
  most_threads = least(most_threads, thread_range.size);
  if (count == 1 || most_threads <= 1) return task(closure, 0, 0, count);
  if (void* const self = pthread_getspecific(thread_states_))
    return lead(*static_cast<ThreadState*>(self), most_threads, task, closure, count);
  ThreadState self = {thread_range.first, thread_range, 0, nullptr};
  if (pthread_setspecific(thread_states_, &self) != 0) return task(closure, 0, 0, count);
  lead(self, most_threads, task, closure, count);
  pthread_setspecific(thread_states_, nullptr);
}

void Pool::lead(ThreadState& self, int64_t most_threads, Task task, void* closure, int64_t count) {
  most_threads = least(most_threads, self.thread_range.size);
  const int64_t shares = least(count, most_threads);
  uint64_t others = occupancy_.load(std::memory_order_relaxed), own = 0;
  int index = 0;
  do {
    const uint32_t vacant = ~static_cast<uint32_t>(others);
    if (vacant == 0) return task(closure, 0, 0, count);
    index = __builtin_ctz(vacant);
    own = (shares - 1) * kHighHalf + (uint64_t{1} << index);
  } while (!occupancy_.compare_exchange_weak(others, others + own));

  // The owners of some shares may be busy with other jobs, so as many extra workers as those jobs want may join in.
  const int64_t reach = least(shares + static_cast<int64_t>(others / kHighHalf), most_threads);
  const int64_t units = least(count, shares * kUnitsPerShare);
  const auto field = [](int64_t value) { return static_cast<uint64_t>(value); };
  const Layout layout = {field(self.thread_range.first),
                         field(self.thread_range.size),
                         field(self.thread),
                         field(shares),
                         field(reach),
                         field(units)};
  Slot& slot = slots_[index];
  const Job job = {index, ++slot.last_number, layout, self.jobs};
  slot.task = task;
  slot.closure = closure;
  slot.count = count;
  slot.float_mode = float_mode();
  start_count(job);
  slot.layout.store(__builtin_bit_cast(uint64_t, layout), std::memory_order_release);
  slot.ancestors.store(job.ancestors, std::memory_order_release);
  slot.number.store(job.number, std::memory_order_release);
  announce(job, /*is_alone=*/others == 0);

  take_part(self, job);
  Search search(*this, self.thread, uint32_t{1} << index);
  for (Job nested;;) {
    bool is_done = false;
    slot.caller.wait_until([&] {
      is_done = slot.unfinished == 0;
      return is_done || search.next(nested);
    });
    if (is_done) break;
    take_part(self, nested);
  }
  slot.number.store(0, std::memory_order_release);
  occupancy_ -= own;
}

void Pool::announce(const Job& job, bool is_alone) {
  uint64_t board = board_;
  while (!board_.compare_exchange_weak(board, (board / kHighHalf + 1) * kHighHalf + occupancy_ % kHighHalf)) {
  }
  if (is_alone) return;
  // Other jobs are running, and wake-ups cannot spread through busy workers, so this wakes each one directly.
  for (int worker = 1; worker < job.layout.reach; ++worker) members_[job.layout.thread_of(worker)].waiter.wake();
  for (uint32_t rest = job.ancestors; rest != 0; rest &= rest - 1) slots_[__builtin_ctz(rest)].caller.wake();
}

void Pool::take_part(ThreadState& self, const Job& job) {
  const Layout& layout = job.layout;
  const int worker = layout.worker_of(self.thread), shares = layout.shares;
  // Workers wake each other in a tree, as each wake-up costs a system call.
  for (int i = worker * kWokenPerThread + 1; i < least(shares, (worker + 1) * kWokenPerThread + 1); ++i)
    members_[layout.thread_of(i)].waiter.wake();

  const ThreadState outer = self;
  self.thread_range = {static_cast<int>(layout.first), static_cast<int>(layout.size)};
  self.jobs = job.ancestors | uint32_t{1} << job.slot;
  const Slot& slot = slots_[job.slot];
  for (int i = 0; i < shares && (i == 0 || slot.unfinished.load(std::memory_order_relaxed) > 0); ++i) {
    const int share = (worker + i) % shares;
    if (const int done = drain(job, worker, share); done > 0) count_done(job, share, done);
  }
  self = outer;
}

void Pool::start_count(const Job& job) {
  const Layout& layout = job.layout;
  int groups = 0;
  for (int share = 0; share < layout.shares && layout.shares > kSharesPerGroup; share += kSharesPerGroup, ++groups) {
    members_[layout.thread_of(share)].unfinished[job.slot].store(
        layout.first_unit(share + kSharesPerGroup) - layout.first_unit(share), std::memory_order_relaxed);
  }
  slots_[job.slot].unfinished.store(groups > 0 ? groups : static_cast<int>(layout.units), std::memory_order_relaxed);
}

void Pool::count_done(const Job& job, int share, int units) {
  int done = units;
  if (job.layout.shares > kSharesPerGroup) {
    Member& first = members_[job.layout.thread_of(share - share % kSharesPerGroup)];
    if (first.unfinished[job.slot].fetch_sub(units) != units) return;
    done = 1;
  }
  Slot& slot = slots_[job.slot];
  if (slot.unfinished.fetch_sub(done) == done) slot.caller.wake();
}

// Runs units of one share until none is left, and returns how many.
int Pool::drain(const Job& job, int worker, int share) {
  const int units = job.layout.units, first = job.layout.first_unit(share), limit = job.layout.first_unit(share + 1);
  const Slot& slot = slots_[job.slot];
  std::atomic<uint64_t>& word = members_[job.layout.thread_of(share)].taken[job.slot];
  int done = 0;
  for (uint64_t seen = word;;) {
    Taken taken = __builtin_bit_cast(Taken, seen);
    if (taken.job < job.number) taken = {job.number, 0, 0};
    const int left = limit - first - taken.front - taken.back;
    if (taken.job > job.number || left == 0) return done;
    const int helping = (left + kHelpingsPerShare - 1) / kHelpingsPerShare;
    const int begin = worker == share ? first + taken.front : limit - taken.back - helping;
    worker == share ? taken.front += helping : taken.back += helping;
    if (!word.compare_exchange_weak(seen, __builtin_bit_cast(uint64_t, taken))) continue;

    const auto start_of = [&](int unit) { return slot.count / units * unit + slot.count % units * unit / units; };
    const ScopedFloatMode mode(slot.float_mode);
    slot.task(slot.closure, worker, start_of(begin), start_of(begin + helping));
    done += helping;
    seen = word;
  }
}

}  // namespace rabbet::support
